#include "daemon/health/peer_copies.h"

#include <algorithm>

#include <fmt/core.h>

#include "common/checks/summary.h"
#include "daemon/health/faults.h"

namespace preheat::daemon::health {
namespace {

constexpr const auto& peer_spec = *checks::find_quantity(v1::Figure::PEER_COPY);

/// One direction between two GPUs, over all attempts.
struct CopyResult {
  double best_rate = 0;
  int measured = 0;
  int wrong = 0;
  bool is_direct = false;
  Assessment assessment;
};

/// NVSwitches give all pairs the same rate. Without them, neighbours may be many times faster.
bool is_on_fabric(const PeerGpu& gpu) {
  return gpu.condition && gpu.condition->fabric() != internal::GpuCondition::FABRIC_UNSPECIFIED;
}

class PeerJudge {
 public:
  PeerJudge(std::span<const PeerGpu> gpus, std::span<const Attempt> attempts,
            const CheckConfig& config)
      : gpus_(gpus), last_(attempts.back()) {
    for (const auto& attempt : attempts) {
      for (const auto& copy : attempt.measurement.peer_copies()) add(copy);
    }
    const auto siblings = std::ranges::all_of(gpus, is_on_fabric) ? typical_best_rate() : Rates();
    for (const auto& from : gpus) {
      for (const auto& to : gpus) {
        auto& result = results_[{from.device.key(), to.device.key()}];
        if (result.measured == 0) continue;
        References references{from.condition.value_or(internal::GpuCondition()), siblings, {}};
        if (const auto own = from.baselines.find(to.device.key()); own != from.baselines.end()) {
          references.baseline[peer_spec.quantity] = own->second;
        }
        result.assessment = assess(from.device, peer_spec, result.best_rate, references, config);
        result.assessment.figure.set_peer_uuid(to.device.key());
      }
    }
  }

  [[nodiscard]] v1::Finding finding_on(const PeerGpu& gpu) const {
    if (const auto* peer = faulty_peer(gpu, &PeerJudge::is_wrong)) return wrong_answer(gpu, *peer);
    if (last_.end == Attempt::End::busy) {
      return gpu.device.finding(v1::BUSY, "could not copy to the other GPUs: " + last_.detail);
    }
    if (last_.end != Attempt::End::measured) {
      return gpu.device.finding(v1::COULD_NOT_TELL,
                                "could not copy to the other GPUs: " + last_.detail);
    }
    const auto* slow_peer = faulty_peer(gpu, &PeerJudge::is_slow);
    auto finding = slow_peer == nullptr ? gpu.device.finding(v1::PASS) : slow(gpu, *slow_peer);
    auto measured = gpu.pass;
    measured.MergeFrom(finding);
    add_figures(gpu, measured);
    return measured;
  }

 private:
  using PairTest = bool (PeerJudge::*)(const PeerGpu&, const PeerGpu&) const;

  void add(const internal::PeerCopy& copy) {
    auto& result = results_[{copy.from_uuid(), copy.to_uuid()}];
    result.is_direct = copy.is_direct();
    if (copy.has_wrong_answer()) {
      ++result.wrong;
    } else {
      ++result.measured;
      result.best_rate = std::max(result.best_rate, copy.bytes_per_second());
    }
  }

  /// One bad GPU slows a copy of every other, but leaves their best ones alone.
  [[nodiscard]] Rates typical_best_rate() const {
    std::map<std::string, double> best;
    for (const auto& [ends, result] : results_) {
      best[ends.first] = std::max(best[ends.first], result.best_rate);
    }
    std::vector<Rates> rates;
    rates.reserve(best.size());
    for (const auto& [uuid, rate] : best) rates.push_back({{peer_spec.quantity, rate}});
    return typical_rates(rates);
  }

  [[nodiscard]] const CopyResult& copy(const PeerGpu& from, const PeerGpu& to) const {
    return results_.at({from.device.key(), to.device.key()});
  }

  [[nodiscard]] bool is_wrong(const PeerGpu& one, const PeerGpu& other) const {
    return copy(one, other).wrong > 0;
  }

  [[nodiscard]] bool is_slow(const PeerGpu& one, const PeerGpu& other) const {
    return copy(one, other).assessment.is_slow || copy(other, one).assessment.is_slow;
  }

  /// The far end of a bad link that counts against `gpu`, or null.
  [[nodiscard]] const PeerGpu* faulty_peer(const PeerGpu& gpu, PairTest is_bad) const {
    const auto bad_links = [&](const PeerGpu& one) {
      return std::ranges::count_if(gpus_, [&](auto& other) { return (this->*is_bad)(one, other); });
    };
    const auto peer = std::ranges::find_if(gpus_, [&](const PeerGpu& other) {
      return (this->*is_bad)(gpu, other) && bad_links(gpu) >= bad_links(other);
    });
    return peer == gpus_.end() ? nullptr : &*peer;
  }

  [[nodiscard]] v1::Finding wrong_answer(const PeerGpu& gpu, const PeerGpu& peer) const {
    const auto& result = copy(gpu, peer);
    const bool is_repeated = result.wrong > 1 || gpu.was_wrong_before;
    auto finding =
        gpu.device.finding(v1::WRONG_ANSWER,
                           fmt::format("gave a wrong answer {}: data changed in copies with {}",
                                       is_repeated ? "twice" : "once", peer.device.name),
                           is_repeated ? v1::HARDWARE : v1::BLAME_UNSPECIFIED);
    if (is_repeated)
      add_fault(finding, v1::Fault::NVLINK, v1::Fault::SERVICE).set_resume_by_hand(true);
    return finding;
  }

  [[nodiscard]] v1::Finding slow(const PeerGpu& gpu, const PeerGpu& peer) const {
    const bool is_outward = copy(gpu, peer).assessment.is_slow;
    const auto& result = is_outward ? copy(gpu, peer) : copy(peer, gpu);
    const auto& figure = result.assessment.figure;
    const auto shortfall = describe_shortfall(
        figure, fmt::format("copies {} {}", is_outward ? "to" : "from", peer.device.name));
    if (result.measured < 2) {
      return gpu.device.finding(v1::COULD_NOT_TELL,
                                "seemed slow and could not be measured again: " + shortfall);
    }
    // Other jobs share PCIe. A rate that it cannot reach comes from a link of the GPUs' own.
    const double pcie =
        gpu.condition ? checks::host_link_peak({gpu.device.gpu, *gpu.condition}) : 0;
    const bool has_own_link = is_on_fabric(gpu) || (pcie > 0 && figure.reference() > pcie);
    auto finding =
        gpu.device.finding(v1::SLOW,
                           fmt::format("is slow: {}{}", shortfall,
                                       result.is_direct ? "" : "; they pass through the host"),
                           has_own_link ? v1::HARDWARE : v1::SHARED_RESOURCE);
    // A reset trains the links again.
    if (has_own_link) add_fault(finding, v1::Fault::NVLINK, v1::Fault::RESET_GPU);
    return finding;
  }

  /// A pass leaves out the copies that another GPU's fault has slowed.
  void add_figures(const PeerGpu& gpu, v1::Finding& finding) const {
    for (const auto& peer : gpus_) {
      const auto& result = copy(gpu, peer);
      if (result.measured == 0 || result.wrong > 0) continue;
      if (finding.outcome() == v1::PASS && result.assessment.is_slow) continue;
      *finding.add_peer_copies() = result.assessment.figure;
    }
    const auto nearest = std::ranges::max_element(finding.peer_copies(), {}, [](const auto& each) {
      return std::pair(each.floor() / each.value(), -each.value());
    });
    if (nearest != finding.peer_copies().end()) *finding.add_figures() = *nearest;
  }

  std::span<const PeerGpu> gpus_;
  const Attempt& last_;
  /// By the UUIDs of the source and the destination.
  std::map<std::pair<std::string, std::string>, CopyResult> results_;
};

}  // namespace

std::vector<v1::Finding> judge_peer_copies(std::span<const PeerGpu> gpus,
                                           std::span<const Attempt> attempts,
                                           const CheckConfig& config) {
  const PeerJudge peer_judge(gpus, attempts, config);
  std::vector<v1::Finding> findings;
  for (const auto& gpu : gpus) findings.push_back(peer_judge.finding_on(gpu));
  return findings;
}

bool clears_deep_fault(const v1::Finding& pass, const v1::Finding& fault,
                       const v1::HealthRecords& records) {
  if (std::ranges::count(fault.faults(), v1::Fault::NVLINK, &v1::Fault::cause) == 0) return true;
  const auto own = std::ranges::find(records.roster(), pass.uuid(), &v1::Gpu::uuid);
  if (own == records.roster().end()) return true;
  return std::ranges::all_of(records.roster(), [&](const v1::Gpu& gpu) {
    const bool is_peer =
        gpu.uuid() != own->uuid() && gpu.vendor() == own->vendor() && gpu.parent_uuid().empty();
    return !is_peer ||
           std::ranges::count(pass.peer_copies(), gpu.uuid(), &v1::Figure::peer_uuid) > 0;
  });
}

std::map<std::string, double> peer_baselines(const v1::DeviceRecord& record) {
  std::map<std::string, double> rates;
  for (const auto& [uuid, baseline] : record.peer_baselines()) {
    if (baseline.probe_version() == peer_spec.probe_version) rates[uuid] = baseline.value();
  }
  return rates;
}

void update_peer_baselines(v1::DeviceRecord& record, const v1::Finding& pass) {
  for (const auto& figure : pass.peer_copies()) {
    update_baseline((*record.mutable_peer_baselines())[figure.peer_uuid()], figure.value(),
                    peer_spec.probe_version);
  }
}

}  // namespace preheat::daemon::health
