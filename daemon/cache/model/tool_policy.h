/// How a tool's cache is handled, given what its ranks need. Nothing else reads `Tool.ranks`.
#pragma once

#include "preheat/internal/tool.pb.h"

namespace preheat::daemon::cache {

struct ToolPolicy {
  /// What a job that spans nodes gets. Its own directory starts empty, unless the tool has rank
  /// rules that tell which entries are safe.
  enum class MultiNode { usual_cache, own_directory };
  /// When entries from the shared store may appear.
  enum class Restore { any_time, together_before_the_job };
  /// What eviction takes at once.
  enum class Evict { one_entry, all_of_one_job };

  MultiNode multi_node = MultiNode::usual_cache;
  Restore restore = Restore::any_time;
  Evict evict = Evict::one_entry;
};

[[nodiscard]] inline ToolPolicy policy_of(const internal::Tool& tool) {
  if (tool.has_rank_bound()) return {.multi_node = ToolPolicy::MultiNode::own_directory};
  switch (tool.ranks()) {
    case internal::Tool::LOCKSTEP:
      return {ToolPolicy::MultiNode::own_directory, ToolPolicy::Restore::together_before_the_job,
              ToolPolicy::Evict::all_of_one_job};
    case internal::Tool::RANKS_UNSPECIFIED:
    case internal::Tool_Ranks_Tool_Ranks_INT_MIN_SENTINEL_DO_NOT_USE_:
    case internal::Tool_Ranks_Tool_Ranks_INT_MAX_SENTINEL_DO_NOT_USE_: break;
  }
  if (tool.grouped_by_job()) return {.evict = ToolPolicy::Evict::all_of_one_job};
  return {};
}

}  // namespace preheat::daemon::cache
