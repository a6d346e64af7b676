/// What the doctor has found out about the node. Each diagnose_ function runs in a child process,
/// gathers facts, and passes them to a judge_ function, which does no I/O.
#pragma once

#include "client/doctor/finding.h"
#include "common/deadline.h"
#include "common/units.h"
#include "preheat/internal/doctor.pb.h"

namespace preheat::client::doctor {

using internal::NodeFacts;

/// The deadline for one blocking operation.
[[nodiscard]] inline Deadline deadline_of(const NodeFacts& known) {
  return after(Seconds(known.timeout_seconds()));
}

[[nodiscard]] inline bool is_compute_node(const NodeFacts& known) {
  return known.slurm().role() == v1::DoctorReport::COMPUTE_NODE;
}

/// A login node on which no daemon runs.
[[nodiscard]] inline bool is_only_a_client(const NodeFacts& known) {
  return known.slurm().role() == v1::DoctorReport::LOGIN_NODE && !known.daemon().listens();
}

inline constexpr std::string_view restart_daemon = "systemctl restart preheatd";
inline constexpr std::string_view config_is_unknown = "the configuration could not be used";

}  // namespace preheat::client::doctor
