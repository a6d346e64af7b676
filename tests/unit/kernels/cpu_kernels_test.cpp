/// The data, the host's reference and the CPU's kernels, held to each other.

#include <bit>
#include <cmath>

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <rapidcheck.h>

#include "kernels/backend/patterns.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/vector_kernels.h"
#include "kernels/probes/probes.h"
#include "kernels/stencil/light_cone.h"
#include "tests/unit/kernels/generators.h"

namespace preheat::kernels {
namespace {

/// Runs `check` with each instruction set that this processor and build have.
void for_each_instruction_set(const std::function<void()>& check) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Patterns, ElementsAreSmallPositiveWholeNumbers) {
  EXPECT_TRUE(rc::check([] {
    const auto element =
        backend::array_element<double>(any_from(0, backend::longest_exact_array - 1));
    RC_ASSERT(element >= 1 && element <= 511 && element == std::floor(element));
  }));
}

TEST(Patterns, APlainSumOfMixedElementsDependsOnTheOrder) {
  double forwards = 0;
  double backwards = 0;
  for (int index = 0; index < 1000; ++index) {
    forwards += backend::MixedElement<double>(index).value();
    backwards += backend::MixedElement<double>(999 - index).value();
  }
  EXPECT_NE(forwards, backwards);
}

TEST(Patterns, TheDigestSeesEveryBitAndThePosition) {
  const auto value = backend::initial_cell<double>(3, 4);
  for (int bit = 0; bit < 64; ++bit) {
    const auto flipped = std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) ^ (1ULL << bit));
    EXPECT_NE(backend::digest_term(flipped, 3, 4), backend::digest_term(value, 3, 4));
  }
  EXPECT_NE(backend::digest_term(value, 4, 3), backend::digest_term(value, 3, 4));
}

TEST(LightCone, ASingleCellBecomesTheMeanOfItsRing) {
  const double mean =
      ((backend::initial_cell<double>(-1, 0) + backend::initial_cell<double>(1, 0)) +
       (backend::initial_cell<double>(0, -1) + backend::initial_cell<double>(0, 1))) /
      4;
  EXPECT_EQ(stencil::expected_digest<double>({.steps = 5}, {.end = {1, 1, 1}}),
            backend::digest_term(mean, 0, 0));
}

template <typename Real>
class CpuKernelsTest : public testing::Test {};
using Precisions = testing::Types<float, double>;
TYPED_TEST_SUITE(CpuKernelsTest, Precisions, );

TYPED_TEST(CpuKernelsTest, TheSumIsExact) {
  for_each_instruction_set([] {
    EXPECT_TRUE(rc::check([] {
      cpu::CpuDevice device("", {.threads = static_cast<int>(any_from(1, 2))});
      const auto count = any_from(1, std::int64_t{1} << any_from(1, 18));
      const auto first = any_from(0, backend::longest_exact_array - count);
      const auto memory = device.allocate(count * sizeof(TypeParam));
      const backend::Segment<TypeParam> segment{static_cast<TypeParam*>(memory.get()), count,
                                                first};
      const auto kernels = backend::kernels_of<TypeParam>(device);
      kernels.arrays.fill(segment);
      kernels.reduce.start_fold(backend::Fold::sum, segment);
      RC_ASSERT(kernels.reduce.finish_fold() ==
                static_cast<double>(backend::running_total(first + count) -
                                    backend::running_total(first)));
      RC_ASSERT(kernels.arrays.count_altered(segment) == 0U);
    }));
  });
}

TYPED_TEST(CpuKernelsTest, ChainsEndRightAndAWrongStartLastsToTheEnd) {
  for_each_instruction_set([] {
    const auto& vectors = cpu::vector_kernels<TypeParam>();
    auto chains = probes::make_chains<TypeParam>(vectors.fuses);
    EXPECT_EQ(vectors.chains(chains), 0);
    chains.starts[5] *= TypeParam{1.0001F};
    EXPECT_EQ(vectors.chains(chains), vectors.lanes);
  });
}

TEST(Probes, GiveARateForEachSample) {
  cpu::CpuDevice device("", {.threads = 2});
  const auto link = probes::probe_host_link(device, probes::HostMemory::pageable, 3, 4099);
  for (const auto& probe :
       {probes::probe_arithmetic<float>(device, 3, Seconds(1e-4)),
        probes::probe_device_copy(device, 3, 3'000'001), link.to_device, link.to_host}) {
    EXPECT_EQ(probe.failure, "");
    EXPECT_EQ(std::ranges::count_if(probe.rates, [](double rate) { return rate > 0; }), 3);
  }
}

}  // namespace
}  // namespace preheat::kernels
