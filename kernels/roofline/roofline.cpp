// The roofline benchmark: every ceiling of each rank's device.
#include <algorithm>
#include <set>

#include "kernels/probes/probes.h"
#include "kernels/run/device_run.h"
#include "kernels/run/measure.h"
#include "kernels/run/spread.h"

namespace preheat::kernels::roofline {
namespace {

constexpr int max_links = 512;

/// All ranks measure at the same time, so they contend for what they share. Only copies between
/// GPUs are measured one rank at a time.
class Ceilings {
 public:
  Ceilings(const v1::BenchRequest& request, const run::Allowance& allowance, mpi::Team& team,
           backend::Device& device)
      : samples_(static_cast<int>(request.samples())),
        is_fp64_(request.precision() == v1::FP64),
        // Well past the largest caches, where there is room. A CPU's ranks share theirs.
        bytes_(std::min(allowance.device_bytes / 2, device.facts().is_gpu()
                                                        ? gibibyte
                                                        : gibibyte / team.size(mpi::Scope::node))),
        link_bytes_(std::min(bytes_, 256 * mebibyte)),
        team_(team),
        device_(device) {}

  v1::Roofline run() {
    step([&] {
      roofline_.set_memory_bytes_per_second(
          median(probes::probe_device_copy(device_, samples_, bytes_)));
    });
    step([&] {
      const Seconds duration(5e-3);
      roofline_.set_fp32_flops_per_second(
          median(probes::probe_arithmetic<float>(device_, samples_, duration)));
      roofline_.set_fp64_flops_per_second(
          median(probes::probe_arithmetic<double>(device_, samples_, duration)));
    });
    step([&] { is_fp64_ ? sweep_intensity<double>() : sweep_intensity<float>(); });
    step([&] { measure_launches(); });
    step([&] { measure_host_link(); });
    const auto turns = static_cast<int>(team_.maximum(team_.size(mpi::Scope::node)));
    for (int turn = 0; turn < turns; ++turn) {
      step([&] {
        if (turn == team_.rank(mpi::Scope::node)) measure_peers();
      });
    }
    return roofline_;
  }

 private:
  /// Ends with all ranks, so that the next one starts together.
  template <typename Work>
  void step(const Work& work) {
    team_.attempt(work);
    run::throw_if_any_wrong(team_, failure_);
  }

  double median(const probes::Probe& probe) {
    if (failure_.empty()) failure_ = probe.failure;
    return probe.rates.empty() ? 0 : run::spread_of(probe.rates).median();
  }

  template <typename Real>
  void sweep_intensity() {
    std::vector<int> links;
    for (int count = 1; count <= max_links; count *= 2) links.push_back(count);
    const auto probes = probes::probe_intensities<Real>(device_, samples_, bytes_, links);
    for (std::size_t index = 0; index < links.size(); ++index) {
      auto& point = *roofline_.add_intensities();
      point.set_flops_per_byte(2.0 * links[index] / sizeof(Real));
      point.set_flops_per_second(median(probes[index]));
    }
  }

  void measure_launches() {
    const auto seconds = [&](bool as_graph) {
      return 1 / median(probes::probe_launches(device_, samples_, 500, as_graph));
    };
    roofline_.set_stream_launch_seconds(seconds(false));
    if (device_.facts().has_graphs) roofline_.set_graph_launch_seconds(seconds(true));
  }

  void measure_host_link() {
    if (!device_.facts().is_gpu()) return;
    for (const auto kind : {probes::HostMemory::pinned, probes::HostMemory::pageable}) {
      const auto probe = probes::probe_host_link(device_, kind, samples_, link_bytes_);
      auto& link = kind == probes::HostMemory::pinned ? *roofline_.mutable_pinned()
                                                      : *roofline_.mutable_pageable();
      link.set_to_device_bytes_per_second(median(probe.to_device));
      link.set_to_host_bytes_per_second(median(probe.to_host));
    }
    roofline_.mutable_pinned()->set_both_ways_bytes_per_second(
        median(probes::probe_both_ways(device_, samples_, link_bytes_)));
  }

  void measure_peers() {
    for (int index = 0; index < device_.peer_count(); ++index) {
      const auto probe = probes::probe_peer(device_, index, samples_, link_bytes_);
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
  mpi::Team& team_;
  backend::Device& device_;
  v1::Roofline roofline_;
  std::string failure_;
};

void measure_ceilings(v1::BenchResult& result, const run::Allowance& allowance, mpi::Team& team,
                      backend::Device& device) {
  auto own = result.rank_reports(team.rank());
  *own.mutable_roofline() = Ceilings(result.request(), allowance, team, device).run();
  result.set_verified(true);
  run::set_rank_reports(result, own, team);
  // Ranks that take turns on one GPU can each see all of its bandwidth, so it counts once.
  std::set<std::string> counted_gpus;
  double bandwidth = 0;
  for (const auto& report : result.rank_reports()) {
    if (report.gpu_uuid().empty() ||
        counted_gpus.insert(report.host() + report.gpu_uuid()).second) {
      bandwidth += report.roofline().memory_bytes_per_second();
    }
  }
  run::set_throughput(result, bandwidth);
}

}  // namespace

v1::BenchResult run_benchmark(const run::Context& context) {
  const run::DeviceRun device_run(context);
  return device_run.measure([&](v1::BenchResult& result) {
    measure_ceilings(result, device_run.allowance(), context.team, device_run.device());
  });
}

}  // namespace preheat::kernels::roofline
