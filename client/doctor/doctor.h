/// Diagnoses each topic in a child process under a deadline. The parent itself opens no file.
#pragma once

#include <string>

#include "client/doctor/finding.h"
#include "common/units.h"

namespace preheat::client::doctor {

/// `config_file` is empty for $PREHEAT_CONFIG, or else the system's file.
[[nodiscard]] v1::DoctorReport diagnose_node(const std::string& config_file, Seconds timeout);

/// The child's main function: diagnoses the subject that its parent sends.
void run_child();

}  // namespace preheat::client::doctor
