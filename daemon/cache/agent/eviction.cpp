#include "daemon/cache/agent/eviction.h"

#include <algorithm>

#include "daemon/cache/model/footprint.h"

namespace preheat::daemon {
namespace {

constexpr std::size_t age_slices = 32;

bool is_lockstep(const Record& record) {
  return record.shape.tool != nullptr && record.shape.tool->row().lockstep();
}

class Evictor {
 public:
  Evictor(Contents& contents, const std::function<bool()>& may_continue,
          internal::CacheActivity& activity)
      : contents_(contents), may_continue_(may_continue), activity_(activity) {}

  /// False when a job has come.
  bool remove(const std::string& key) {
    if (!may_continue_()) return false;
    const auto found = contents_.ledger().records().find(key);
    if (found == contents_.ledger().records().end()) return true;
    if (const auto& record = found->second;
        record.shape.content_files > 0 && !record.entry.cleared()) {
      ++(*activity_.mutable_evictions())[record.shape.tool->name()];
      contents_.ledger().note_evicted(key);
    }
    contents_.remove(key);
    // Our own removals are events too, and must not fill the kernel's queue.
    if (++removed_ % 256 == 0) contents_.catch_up();
    return true;
  }

 private:
  Contents& contents_;
  const std::function<bool()>& may_continue_;
  internal::CacheActivity& activity_;
  std::size_t removed_ = 0;
};

struct Victim {
  std::string key;
  std::int64_t used_at;
  bool lockstep;
};

void shrink(Contents& contents, const v1::Footprint& target, Evictor& evictor) {
  std::vector<Victim> victims;
  for (const auto& [key, record, used_at] : eviction_order(contents.ledger(), contents.toolbox())) {
    victims.push_back({*key, used_at, is_lockstep(*record)});
  }
  // If one rank's graph went and another's stayed, the job that uses both could hang.
  std::int64_t broken_job = -1;
  for (const auto& [key, used_at, lockstep] : victims) {
    const bool over = exceeds(contents.watcher().used(), target);
    if (!over && used_at != broken_job) return;
    if (!over && !lockstep) continue;
    if (!evictor.remove(key)) return;
    if (lockstep) broken_job = used_at;
  }
}

}  // namespace

std::vector<Evictable> eviction_order(const Ledger& ledger, const Toolbox& toolbox) {
  std::vector<Evictable> order;
  order.reserve(ledger.records().size());
  for (const auto& [key, record] : ledger.records()) {
    const bool replaced = record.shape.tool != nullptr && !toolbox.is_current(key);
    order.push_back({&key, &record, replaced ? 0 : record.entry.used_at()});
  }
  std::ranges::stable_sort(order, {}, &Evictable::used_at);
  return order;
}

void evict(Contents& contents, const EvictionPolicy& policy,
           const std::function<bool()>& may_continue, internal::CacheActivity& activity) {
  std::vector<std::string> unwanted;
  for (const auto& [key, record] : contents.ledger().records()) {
    const auto& entry = record.entry;
    const bool is_index = record.shape.tool != nullptr && record.shape.content_files == 0;
    const bool replaced = (policy.drop_replaced || is_index) && !contents.toolbox().is_current(key);
    const bool expired = std::max(entry.used_at(), entry.arrived_at()) < policy.unused_since;
    if (record.shape.litter || entry.cleared() || replaced || expired) unwanted.push_back(key);
  }
  Evictor evictor(contents, may_continue, activity);
  for (const auto& key : unwanted) {
    if (!evictor.remove(key)) return;
  }
  const bool over = exceeds(contents.watcher().used(), policy.allowance);
  if ((over || policy.drop_replaced) && may_continue()) contents.remove_empty_directories();
  if (over) shrink(contents, scaled(policy.allowance, eviction_target), evictor);
}

v1::CacheUsage measure_usage(const Contents& contents) {
  v1::CacheUsage usage;
  *usage.mutable_used() = contents.watcher().used();
  std::map<std::string_view, v1::ToolCache> tools;
  const auto order = eviction_order(contents.ledger(), contents.toolbox());
  const std::size_t slice_length = order.size() / age_slices + 1;
  std::size_t position = 0;
  for (const auto& [key, record, used_at] : order) {
    const auto& shape = record->shape;
    const bool ends_replaced = position > 0 && order[position - 1].used_at == 0 && used_at != 0;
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

}  // namespace preheat::daemon
