#include "daemon/cache/quotas.h"

#include <vector>

#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

using Measure = std::uint64_t (v1::Footprint::*)() const;

/// The same plan serves for bytes and for inodes.
std::map<uid_t, std::uint64_t> shrink(const UsageByUser& users, std::uint64_t limit,
                                      Measure measure) {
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

  const std::uint64_t fair_share = limit / kept.size();
  std::ranges::stable_sort(slices, {}, &Slice::used_at);
  for (const auto& [used_at, uid, amount] : slices) {
    // Entries for an old driver have the time 0. They are useless, so no fair share protects them.
    const auto floor = std::min(kept[uid], used_at == 0 ? 0 : fair_share);
    const auto taken = std::min({amount, kept[uid] - floor, total - limit});
    if (taken == 0) continue;
    total -= taken;
    shrunk[uid] = kept[uid] -= taken;
  }
  return shrunk;
}

}  // namespace

std::map<uid_t, v1::Footprint> plan_shrinking(const UsageByUser& users,
                                              const v1::Footprint& limit) {
  std::map<uid_t, v1::Footprint> plan;
  for (const auto& [uid, bytes] : shrink(users, limit.bytes(), &v1::Footprint::bytes)) {
    plan.emplace(uid, limit).first->second.set_bytes(bytes);
  }
  for (const auto& [uid, inodes] : shrink(users, limit.inodes(), &v1::Footprint::inodes)) {
    plan.emplace(uid, limit).first->second.set_inodes(inodes);
  }
  return plan;
}

Quotas::Quotas(const UsageByUser& users, const v1::Footprint& per_user,
               const v1::Footprint& node_limit)
    : usual_(smaller(per_user, node_limit)) {
  v1::Footprint total;
  for (const auto& [uid, usage] : users) total = plus(total, usage->used());
  if (exceeds(total, node_limit)) shrinking_ = plan_shrinking(users, node_limit);
}

v1::Footprint Quotas::allowance(uid_t uid) const {
  const auto planned = shrinking_.find(uid);
  return planned == shrinking_.end() ? usual_ : smaller(usual_, planned->second);
}

bool Quotas::admits_job(uid_t uid, const v1::Footprint& used, bool has_running_jobs) const {
  return !has_running_jobs || !exceeds(used, allowance(uid));
}

}  // namespace preheat::daemon::cache
