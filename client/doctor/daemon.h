/// The node's daemon: whether it is there, answers, and serves whom it should.
#pragma once

#include "client/doctor/examination.h"

namespace preheat::client::doctor {

/// Fills in `known.daemon`. It has no findings, since those depend on the node's role.
[[nodiscard]] Findings examine_daemon(Known& known);

[[nodiscard]] Findings judge_daemon(const Known& known, uid_t caller, std::string_view version);

/// Whether one of a status's problems is the driver's topic, and not the daemon's.
[[nodiscard]] bool is_about_devices(std::string_view problem);

}  // namespace preheat::client::doctor
