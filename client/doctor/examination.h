/// What the doctor's examinations share. Each runs in a child of its own: it gathers facts, and
/// hands them to a judge that is a plain function.
#pragma once

#include "client/doctor/finding.h"
#include "common/deadline.h"
#include "common/units.h"
#include "preheat/internal/doctor.pb.h"

namespace preheat::client::doctor {

using Known = internal::Examination;

/// For one wait of an examination.
[[nodiscard]] inline Deadline deadline_of(const Known& known) {
  return after(Seconds(known.timeout_seconds()));
}

[[nodiscard]] inline bool is_compute_node(const Known& known) {
  return known.slurm().role() == v1::DoctorReport::COMPUTE_NODE;
}

/// No daemon runs here, and none needs to.
[[nodiscard]] inline bool is_only_a_client(const Known& known) {
  return known.slurm().role() == v1::DoctorReport::LOGIN_NODE && !known.daemon().listens();
}

inline constexpr std::string_view restart_daemon = "systemctl restart preheatd";
inline constexpr std::string_view config_is_unknown = "the configuration could not be used";

}  // namespace preheat::client::doctor
