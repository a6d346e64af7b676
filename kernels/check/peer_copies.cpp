#include "kernels/check/peer_copies.h"

#include <algorithm>

#include "common/error.h"
#include "common/units.h"
#include "kernels/probes/probes.h"
#include "kernels/run/spread.h"

namespace preheat::kernels::check {
namespace {

/// Half a millisecond or more on any link.
constexpr std::uint64_t peer_copy_bytes = 512 * mebibyte;

void add_copy(internal::Measurement& measurement, const std::string& from, const std::string& to,
              bool is_direct, const probes::Probe& probe) {
  auto& copy = *measurement.add_peer_copies();
  copy.set_from_uuid(from);
  copy.set_to_uuid(to);
  copy.set_is_direct(is_direct);
  if (probe.failure.empty()) {
    copy.set_bytes_per_second(run::spread_of(probe.rates).median());
  } else {
    copy.set_wrong_answer(probe.failure);
  }
}

}  // namespace

internal::Measurement measure_peer_copies(backend::Driver& driver,
                                          const internal::MeasureRequest& request,
                                          const AnnounceStage& announce) {
  const int count = 1 + request.peer_uuids_size();
  const auto open = [&](int index) {
    announce(internal::MeasureEvent::CONTEXT);
    auto device = driver.open(index);
    announce(internal::MeasureEvent::PREPARATION);
    const auto uuid = device->facts().gpu_uuid;
    if (uuid != request.uuid() && std::ranges::count(request.peer_uuids(), uuid) == 0) {
      fail(Fault::unavailable, "the runtime opened {} instead", uuid);
    }
    device->load_kernels();
    return device;
  };
  // Contexts outlive their devices, so none is made while the copies' progress is watched.
  auto bytes = peer_copy_bytes;
  for (int index = 0; index < count; ++index)
    bytes = std::min(bytes, open(index)->free_bytes() / 4);

  internal::Measurement measurement;
  for (int index = 1; index < count; ++index) {
    const auto device = open(index);
    const auto own = device->facts().gpu_uuid;
    for (int peer = 0; peer < index; ++peer) {
      announce(internal::MeasureEvent::KERNELS);
      const auto pair = probes::probe_peer(*device, peer, request.thorough() ? 9 : 3, bytes);
      add_copy(measurement, own, pair.gpu_uuid, pair.is_direct, pair.to_peer);
      add_copy(measurement, pair.gpu_uuid, own, pair.is_direct, pair.from_peer);
    }
  }
  return measurement;
}

}  // namespace preheat::kernels::check
