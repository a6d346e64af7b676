/// The client's commands. Each has a file of its own, and keeps what it parses in its own closure.
#pragma once

#include <memory>

#include "client/output/printer.h"
#include "common/command_line.h"

namespace preheat::client {

[[nodiscard]] Command status_command();
[[nodiscard]] Command check_command();
[[nodiscard]] Command health_command();
[[nodiscard]] Command bench_command();
[[nodiscard]] Command scaling_command();
[[nodiscard]] Command accept_command();
/// Hidden: how preheat-bench hands a node's result of a run to its daemon.
[[nodiscard]] Command record_result_command();
[[nodiscard]] Command history_command();
[[nodiscard]] Command report_command();
[[nodiscard]] Command run_command();
[[nodiscard]] Command inspect_command();
[[nodiscard]] Command warm_command();
[[nodiscard]] Command job_command();
[[nodiscard]] Command jobs_command();
[[nodiscard]] Command cache_command();
[[nodiscard]] Command disable_command();
[[nodiscard]] Command enable_command();
[[nodiscard]] Command doctor_command();
/// Hidden: the child process in which the doctor diagnoses one subject.
[[nodiscard]] Command doctor_child_command();
[[nodiscard]] Command hook_command();

}  // namespace preheat::client
