#include "kernels/run/capacity.h"

#include "common/error.h"
#include "common/units.h"

namespace preheat::kernels::run {
namespace {

struct Demand {
  std::uint64_t bytes = 0;
  int ranks = 0;

  void add(std::uint64_t more) {
    bytes = saturating_add(bytes, more);
    ++ranks;
  }
};

/// Page tables, rounding and MPI's buffers take some too.
std::uint64_t usable(std::uint64_t free_bytes) { return free_bytes - free_bytes / 64; }

void require(const Demand& demand, std::uint64_t available, std::string_view memory,
             std::string_view way_out = {}) {
  if (demand.bytes <= available) return;
  fail(Fault::bad_input, "the problem does not fit: {} {}{} of {}, and {} is available{}",
       demand.ranks == 1 ? "it needs" : fmt::format("{} ranks together need", demand.ranks),
       demand.bytes == too_many_bytes ? "more than " : "", format_bytes(demand.bytes), memory,
       format_bytes(available), way_out);
}

}  // namespace

std::uint64_t usable_device_bytes(const FreeMemory& free) {
  return std::min(usable(free.device_bytes), free.limit_bytes);
}

void require_room(std::span<const RankNeed> ranks, const std::string& gpu_uuid,
                  const FreeMemory& free, bool may_spill) {
  Demand gpu;
  Demand host;
  for (const auto& [uuid, need] : ranks) {
    if (!uuid.empty() && uuid == gpu_uuid) gpu.add(need.device_bytes);
    host.add(saturating_add(need.staging_bytes, uuid.empty() ? need.device_bytes : 0));
  }
  require(gpu, usable_device_bytes(free), "memory on " + gpu_uuid,
          may_spill ? "" : "; --fallback host streams the rest from the host's memory");
  const auto host_limit = gpu_uuid.empty() ? free.limit_bytes : too_many_bytes;
  require(host, std::min(usable(free.host_bytes), host_limit), "host memory");
}

}  // namespace preheat::kernels::run
