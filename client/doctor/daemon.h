/// The node's daemon: whether it runs, responds, and serves the right users.
#pragma once

#include "client/doctor/node_facts.h"

namespace preheat::client::doctor {

/// Fills in `known.daemon`. It has no findings, since those depend on the node's role.
[[nodiscard]] Findings diagnose_daemon(NodeFacts& known);

[[nodiscard]] Findings judge_daemon(const NodeFacts& known, uid_t caller, std::string_view version);

/// Whether a problem in the daemon's status belongs under the topic `driver`.
[[nodiscard]] bool is_about_devices(std::string_view problem);

}  // namespace preheat::client::doctor
