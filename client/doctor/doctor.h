/// Runs every examination, each in a child under a deadline. The parent itself opens no file.
#pragma once

#include <string>

#include "client/doctor/finding.h"
#include "common/units.h"

namespace preheat::client::doctor {

/// `config_file` is empty for $PREHEAT_CONFIG, or else the system's file.
[[nodiscard]] v1::DoctorReport examine_node(const std::string& config_file, Seconds timeout);

/// The child's side.
void answer_examination();

}  // namespace preheat::client::doctor
