#include "daemon/cache/model/eviction_plan.h"

#include <algorithm>

#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

constexpr std::size_t age_slices = 32;

using DatedRecord = std::pair<std::int64_t, const Ledger::Records::value_type*>;

std::vector<DatedRecord> oldest_first(const Ledger& ledger, const ToolSet& tool_set) {
  std::vector<DatedRecord> order;
  order.reserve(ledger.records().size());
  for (const auto& each : ledger.records()) {
    const auto& [key, record] = each;
    const bool replaced = record.shape.tool != nullptr && !tool_set.is_current(key);
    order.emplace_back(replaced ? 0 : record.entry.used_at(), &each);
  }
  std::ranges::stable_sort(order, {}, &DatedRecord::first);
  return order;
}

}  // namespace

std::vector<std::string> unwanted_keys(const Ledger& ledger, const ToolSet& tool_set,
                                       const EvictionPolicy& policy) {
  std::vector<std::string> unwanted;
  for (const auto& [key, record] : ledger.records()) {
    const auto& entry = record.entry;
    const bool is_index = record.shape.tool != nullptr && record.shape.content_files == 0;
    const bool replaced = (policy.drop_replaced || is_index) && !tool_set.is_current(key);
    const bool expired = std::max(entry.used_at(), entry.arrived_at()) < policy.unused_since;
    if (record.shape.litter || entry.cleared() || replaced || expired) unwanted.push_back(key);
  }
  return unwanted;
}

std::vector<Evictable> eviction_order(const Ledger& ledger, const ToolSet& tool_set) {
  std::vector<Evictable> order;
  for (const auto& [used_at, each] : oldest_first(ledger, tool_set)) {
    const auto* tool = each->second.shape.tool;
    order.push_back({each->first, used_at,
                     tool != nullptr && tool->policy().evict == ToolPolicy::Evict::all_of_one_job});
  }
  return order;
}

std::vector<std::string> eviction_order_under_jobs(const Ledger& ledger,
                                                   std::int64_t unused_since) {
  std::multimap<std::int64_t, std::string> order;
  for (const auto& [key, record] : ledger.records()) {
    const auto& entry = record.entry;
    const auto last_use = std::max({entry.opened_at(), entry.used_at(), entry.arrived_at()});
    // Without a rank-bound graph, this node's ranks would compile while the others' do not.
    if (record.shape.content_files > 0 && record.shape.tool->evicts_under_jobs() &&
        !record.is_rank_bound() && last_use < unused_since) {
      order.emplace(last_use, key);
    }
  }
  std::vector<std::string> keys;
  keys.reserve(order.size());
  for (auto& [last_use, key] : order) keys.push_back(std::move(key));
  return keys;
}

v1::CacheUsage measure_usage(const Ledger& ledger, const ToolSet& tool_set) {
  v1::CacheUsage usage;
  std::map<std::string_view, v1::ToolCache> tools;
  const auto order = oldest_first(ledger, tool_set);
  const std::size_t slice_length = order.size() / age_slices + 1;
  std::size_t position = 0;
  for (const auto& [used_at, each] : order) {
    const auto& shape = each->second.shape;
    const bool ends_replaced = position > 0 && order[position - 1].first == 0 && used_at != 0;
    if (position++ % slice_length == 0 || ends_replaced) usage.add_ages();
    auto& slice = *usage.mutable_ages()->rbegin();
    slice.set_used_at(used_at);
    *slice.mutable_size() = plus(slice.size(), footprint(shape.bytes, shape.inodes));
    if (shape.tool == nullptr) continue;
    auto& tool = tools[shape.tool->name()];
    tool.set_bytes(tool.bytes() + shape.bytes);
    if (shape.tool->counts_entries()) tool.set_entries(tool.entries() + (shape.counted ? 1 : 0));
  }
  for (auto& [name, tool] : tools)
    (*usage.add_tools() = std::move(tool)).set_tool(std::string(name));
  return usage;
}

}  // namespace preheat::daemon::cache
