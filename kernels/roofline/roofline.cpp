#include "kernels/roofline/roofline.h"

#include <algorithm>

#include "kernels/roofline/probes.h"
#include "kernels/run/figures.h"

namespace preheat::kernels {
namespace {

constexpr int most_links = 512;

class Survey {
 public:
  Survey(const v1::BenchRequest& request, const Allowance& allowance, Team& team, Device& device)
      : samples_(static_cast<int>(request.samples())),
        is_fp64_(request.precision() == v1::FP64),
        // Well past the largest caches, where there is room. A CPU's ranks share theirs.
        bytes_(std::min(allowance.device_bytes / 2,
                        device.facts().is_gpu() ? gibibyte : gibibyte / team.size(Scope::node))),
        link_bytes_(std::min(bytes_, 256 * mebibyte)),
        team_(team),
        device_(device) {}

  v1::Roofline run() {
    step([&] {
      roofline_.set_memory_bytes_per_second(median(probe_device_copy(device_, samples_, bytes_)));
    });
    step([&] {
      const Seconds duration(5e-3);
      roofline_.set_fp32_flops_per_second(
          median(probe_arithmetic<float>(device_, samples_, duration)));
      roofline_.set_fp64_flops_per_second(
          median(probe_arithmetic<double>(device_, samples_, duration)));
    });
    step([&] { is_fp64_ ? sweep_intensity<double>() : sweep_intensity<float>(); });
    step([&] { measure_launches(); });
    step([&] { measure_host_link(); });
    const auto turns = static_cast<int>(team_.maximum(team_.size(Scope::node)));
    for (int turn = 0; turn < turns; ++turn) {
      step([&] {
        if (turn == team_.rank(Scope::node)) measure_peers();
      });
    }
    return roofline_;
  }

 private:
  /// Ends with all ranks, so that the next one starts together.
  template <typename Work>
  void step(const Work& work) {
    team_.attempt(work);
    raise_objections(team_, objection_);
  }

  double median(const Probe& probe) {
    if (objection_.empty()) objection_ = probe.objection;
    return probe.rates.empty() ? 0 : spread_of(probe.rates).median();
  }

  template <typename Real>
  void sweep_intensity() {
    std::vector<int> links;
    for (int count = 1; count <= most_links; count *= 2) links.push_back(count);
    const auto probes = probe_intensities<Real>(device_, samples_, bytes_, links);
    for (std::size_t index = 0; index < links.size(); ++index) {
      auto& point = *roofline_.add_intensities();
      point.set_flops_per_byte(2.0 * links[index] / sizeof(Real));
      point.set_flops_per_second(median(probes[index]));
    }
  }

  void measure_launches() {
    const auto seconds = [&](bool as_graph) {
      return 1 / median(probe_launches(device_, samples_, 500, as_graph));
    };
    roofline_.set_stream_launch_seconds(seconds(false));
    if (device_.facts().has_graphs) roofline_.set_graph_launch_seconds(seconds(true));
  }

  void measure_host_link() {
    if (!device_.facts().is_gpu()) return;
    for (const auto kind : {HostMemory::pinned, HostMemory::pageable}) {
      const auto probe = probe_host_link(device_, kind, samples_, link_bytes_);
      auto& link =
          kind == HostMemory::pinned ? *roofline_.mutable_pinned() : *roofline_.mutable_pageable();
      link.set_to_device_bytes_per_second(median(probe.to_device));
      link.set_to_host_bytes_per_second(median(probe.to_host));
    }
    roofline_.mutable_pinned()->set_both_ways_bytes_per_second(
        median(probe_both_ways(device_, samples_, link_bytes_)));
  }

  void measure_peers() {
    for (int index = 0; index < device_.peer_count(); ++index) {
      const auto probe = probe_peer(device_, index, samples_, link_bytes_);
      auto& peer = *roofline_.add_peers();
      peer.set_gpu_uuid(probe.gpu_uuid);
      peer.set_direct(probe.is_direct);
      peer.set_to_peer_bytes_per_second(median(probe.to_peer));
      peer.set_from_peer_bytes_per_second(median(probe.from_peer));
    }
  }

  int samples_;
  bool is_fp64_;
  std::uint64_t bytes_;
  std::uint64_t link_bytes_;
  Team& team_;
  Device& device_;
  v1::Roofline roofline_;
  std::string objection_;
};

}  // namespace

v1::Roofline measure_roofline(const v1::BenchRequest& request, const Allowance& allowance,
                              Team& team, Device& device) {
  return Survey(request, allowance, team, device).run();
}

}  // namespace preheat::kernels
