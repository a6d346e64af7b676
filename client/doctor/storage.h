/// The local storage that holds the caches, and the path by which jobs reach it.
#pragma once

#include <optional>

#include "client/doctor/examination.h"

namespace preheat::client::doctor {

/// A directory as the doctor sees it, which is also how jobs do.
struct Volume {
  std::string directory;
  /// Why the caches cannot be there.
  std::string objection;
  std::uint64_t capacity_bytes = 0;
  std::uint64_t free_bytes = 0;
};

[[nodiscard]] Findings examine_storage(Known& known);

/// `volume` is absent when the jobs' path leads nowhere, and no other directory is named.
[[nodiscard]] Finding judge_storage(const Known& known, const std::optional<Volume>& volume);

}  // namespace preheat::client::doctor
