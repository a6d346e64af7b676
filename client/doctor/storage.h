/// The local storage that holds the caches, and the path by which jobs reach it.
#pragma once

#include <optional>

#include "client/doctor/node_facts.h"

namespace preheat::client::doctor {

/// A directory as seen from the doctor's mount namespace, which jobs share.
struct Volume {
  std::string directory;
  /// Why the caches cannot be there.
  std::string problem;
  std::uint64_t capacity_bytes = 0;
  std::uint64_t free_bytes = 0;
};

[[nodiscard]] Findings diagnose_storage(NodeFacts& known);

/// `volume` is absent when the jobs' path leads nowhere, and no other directory is named.
[[nodiscard]] Finding judge_storage(const NodeFacts& known, const std::optional<Volume>& volume);

}  // namespace preheat::client::doctor
