// The tensor cores' test: what its digest and its vote notice, and a real GPU's answers.
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "kernels/check/tensor_cores.h"
#include "tests/unit/kernels/real_gpu.h"

namespace preheat::kernels::probes {
namespace {

RC_GTEST_PROP(TensorDigest, ChangesWithAnyBitOfAResult, (std::uint32_t result)) {
  for (int bit = 0; bit < 32; ++bit) {
    RC_ASSERT(result_term(result) != result_term(result ^ 1U << bit));
  }
}

TEST(TensorVote, NamesEachOutvotedSmOnce) {
  const std::vector<BlockResult> results{{7, 9}, {5, 0}, {5, 1}, {8, 9}, {5, 9}, {6, 2}};
  EXPECT_THAT(units_that_differ(results, commonest_digest(results)), testing::ElementsAre(2, 9));
}

TEST(TensorCoresOnGpu, GiveExactAnswersInEveryFormat) {
  const auto device = open_gpu();
  if (!device) GTEST_SKIP() << "no GPU";
  check::TensorCores cores(*device);
  if (!cores.can_load()) GTEST_SKIP() << "no tensor cores";
  for (int index = 0; index < format_count; ++index) {
    const auto format = static_cast<Format>(index);
    const auto rates = cores.measure(format, 1);
    EXPECT_EQ(rates.size(), device->tensor()->supports(format) ? 1 : 0);
    for (const double rate : rates)
      RecordProperty(std::string(name_of_format(format)), std::to_string(rate));
  }
  EXPECT_GT(cores.verified_units(), 1);
}

}  // namespace
}  // namespace preheat::kernels::probes
