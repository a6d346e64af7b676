// Which GPU a bad copy counts against, in the topologies that nodes have.
#include "daemon/health/peer_copies.h"

#include <gmock/gmock.h>

#include "tests/unit/health/samples.h"

namespace preheat::daemon::health {
namespace {

using testing::ElementsAre;

class PeerCopies : public testing::Test {
 protected:
  PeerCopies() {
    for (int minor = 0; minor < 4; ++minor) {
      const Device device{.name = fmt::format("GPU {}", minor), .gpu = h100(minor)};
      internal::GpuCondition condition;
      condition.set_link_generation(5);
      condition.set_max_link_lanes(16);
      gpus_.push_back({device, device.finding(v1::PASS), condition, {}});
    }
  }

  /// Of `attempts` equal attempts, in which `rate(from, to)` is in GB/s.
  template <typename Rate>
  std::vector<v1::Finding> findings(const Rate& rate, int attempts = 2) const {
    Attempt attempt{.end = Attempt::End::measured};
    for (int from = 0; from < 4; ++from) {
      for (int to = 0; to < 4; ++to) {
        if (from == to) continue;
        auto& copy = *attempt.measurement.add_peer_copies();
        copy.set_from_uuid(h100(from).uuid());
        copy.set_to_uuid(h100(to).uuid());
        copy.set_is_direct(true);
        copy.set_bytes_per_second(1e9 * rate(from, to));
      }
    }
    return judge_peer_copies(gpus_, std::vector(attempts, attempt), {});
  }

  template <typename Rate>
  std::vector<v1::Outcome> outcomes(const Rate& rate, int attempts = 2) const {
    std::vector<v1::Outcome> all;
    for (const auto& finding : findings(rate, attempts)) all.push_back(finding.outcome());
    return all;
  }

  template <typename Rate>
  void learn(const Rate& rate) {
    const auto first = findings(rate);
    for (int index = 0; index < 4; ++index) {
      v1::DeviceRecord record;
      update_peer_baselines(record, first[index]);
      gpus_[index].baselines = peer_baselines(record);
    }
  }

  /// GPUs 0 and 1 have an NVLink bridge, and so have 2 and 3.
  static int bridged(int from, int to) { return from / 2 == to / 2 ? 250 : 20; }

  std::vector<PeerGpu> gpus_;
};

TEST_F(PeerCopies, UnequalPairsAreNormalWithoutAFabric) {
  EXPECT_THAT(outcomes(bridged), testing::Each(v1::PASS));
  learn(bridged);
  EXPECT_THAT(outcomes(bridged), testing::Each(v1::PASS));
}

TEST_F(PeerCopies, OneSlowLinkCountsAgainstBothEnds) {
  learn(bridged);
  const auto one_way = [](int from, int to) {
    return from == 2 && to == 3 ? 20 : bridged(from, to);
  };
  EXPECT_THAT(outcomes(one_way), ElementsAre(v1::PASS, v1::PASS, v1::SLOW, v1::SLOW));
  EXPECT_EQ(findings(one_way)[3].blame(), v1::HARDWARE);
  EXPECT_THAT(findings(one_way)[3].reason(), testing::HasSubstr("copies from GPU 2 20.0 GB/s"));
  EXPECT_EQ(outcomes(one_way, 1)[3], v1::COULD_NOT_TELL);
}

TEST_F(PeerCopies, SlowCopiesOverPcieBlameNoHardware) {
  learn(bridged);
  const auto crowded = findings([](int from, int to) { return from / 2 == to / 2 ? 250 : 9; });
  EXPECT_EQ(std::pair(crowded[0].outcome(), crowded[0].blame()),
            std::pair(v1::SLOW, v1::SHARED_RESOURCE));
}

TEST_F(PeerCopies, OnAFabricASlowGpuIsFoundWithoutHistoryAndSpoilsNoBaseline) {
  for (auto& gpu : gpus_) gpu.condition->set_fabric(internal::GpuCondition::HEALTHY);
  const auto rate = [](int from, int to) { return from == 1 || to == 1 ? 250 : 370; };
  EXPECT_THAT(outcomes(rate), ElementsAre(v1::PASS, v1::SLOW, v1::PASS, v1::PASS));
  EXPECT_EQ(findings(rate)[0].peer_copies_size(), 2);
}

}  // namespace
}  // namespace preheat::daemon::health
