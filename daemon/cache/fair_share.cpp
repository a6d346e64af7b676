#include "daemon/cache/fair_share.h"

#include <vector>

#include "daemon/cache/model/footprint.h"

namespace preheat::daemon {
namespace {

using Users = std::map<uid_t, const v1::CacheUsage*>;
using Measure = std::uint64_t (v1::Footprint::*)() const;

/// The same plan serves for bytes and for inodes.
std::map<uid_t, std::uint64_t> shrink(const Users& users, std::uint64_t limit, Measure measure) {
  struct Slice {
    std::int64_t used_at;
    uid_t uid;
    std::uint64_t amount;
  };
  std::vector<Slice> slices;
  std::map<uid_t, std::uint64_t> kept;
  std::uint64_t total = 0;
  for (const auto& [uid, usage] : users) {
    const auto used = (usage->used().*measure)();
    if (used == 0) continue;
    kept[uid] = used;
    total += used;
    for (const auto& age : usage->ages()) {
      slices.push_back({age.used_at(), uid, (age.size().*measure)()});
    }
    slices.push_back({INT64_MAX, uid, used});  // Whatever the slices leave out.
  }
  std::map<uid_t, std::uint64_t> shrunk;
  if (total <= limit) return shrunk;

  const std::uint64_t share = limit / kept.size();
  std::ranges::stable_sort(slices, {}, &Slice::used_at);
  for (const auto& [used_at, uid, amount] : slices) {
    // What is for a replaced driver has the time 0, and is no use to its owner either.
    const auto floor = std::min(kept[uid], used_at == 0 ? 0 : share);
    const auto taken = std::min({amount, kept[uid] - floor, total - limit});
    if (taken == 0) continue;
    total -= taken;
    shrunk[uid] = kept[uid] -= taken;
  }
  return shrunk;
}

}  // namespace

std::map<uid_t, v1::Footprint> plan_shrinking(const Users& users, const v1::Footprint& limit) {
  std::map<uid_t, v1::Footprint> plan;
  for (const auto& [uid, bytes] : shrink(users, limit.bytes(), &v1::Footprint::bytes)) {
    plan.emplace(uid, limit).first->second.set_bytes(bytes);
  }
  for (const auto& [uid, inodes] : shrink(users, limit.inodes(), &v1::Footprint::inodes)) {
    plan.emplace(uid, limit).first->second.set_inodes(inodes);
  }
  return plan;
}

}  // namespace preheat::daemon
