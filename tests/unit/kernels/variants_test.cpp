/// Every kernel and variant, held to the host's reference at awkward sizes: on the CPU with each
/// instruction set, and on a real GPU where there is one.

#include <bit>
#include <cfloat>
#include <cmath>

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <rapidcheck.h>

#include "kernels/backend/patterns.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/reduce/reduce.h"
#include "kernels/stencil/grid.h"
#include "kernels/stencil/light_cone.h"
#include "kernels/stencil/stencil.h"
#include "tests/unit/kernels/generators.h"
#include "tests/unit/kernels/real_gpu.h"

namespace preheat::kernels {
namespace {

/// As often tiny as large.
std::int64_t any_length(int max_bits) {
  return any_from(1, std::int64_t{1} << any_from(0, max_bits));
}

bool any_truth() { return any_from(0, 1) == 1; }

int any_depth(bool is_3d) {
  return *rc::gen::suchThat(rc::gen::elementOf(stencil::pass_depths), [=](int sweeps) {
    return !is_3d || sweeps <= stencil::deepest_3d_pass;
  });
}

stencil::StencilProblem any_problem(bool is_3d, int steps) {
  const auto size = is_3d ? stencil::Extent{any_length(8), any_length(7), any_length(5)}
                          : stencil::Extent{any_length(11), any_length(8), 1};
  return {size, is_3d ? 3 : 2, static_cast<std::uint32_t>(steps)};
}

class Variants : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    setenv("PREHEAT_TUNING_DIR", "/dev/null", 1);
    device_ = GetParam() == "gpu"
                  ? open_gpu()
                  : std::make_unique<cpu::CpuDevice>("", cpu::ThreadPlan{.threads = 2});
    if (!device_) GTEST_SKIP() << "no GPU";
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  void check(void (*in_fp32)(backend::Device&), void (*in_fp64)(backend::Device&)) {
    const auto targets = hwy::SupportedAndGeneratedTargets();
    EXPECT_TRUE(rc::check([&] {
      hwy::SetSupportedTargetsForTest(*rc::gen::elementOf(targets));
      in_fp32(*device_);
      in_fp64(*device_);
    }));
  }

 private:
  std::unique_ptr<backend::Device> device_;
};

INSTANTIATE_TEST_SUITE_P(On, Variants, testing::Values("cpu", "gpu"),
                         [](const auto& test) { return test.param; });

template <typename Real>
void check_one_pass(backend::Device& device) {
  auto& kernels = backend::kernels_of<Real>(device).stencil;
  const bool is_3d = any_from(0, 2) == 0;
  const int sweeps = any_depth(is_3d);
  const auto problem = any_problem(is_3d, sweeps);
  stencil::Box box = problem.grid();
  for (int axis = 0; axis < 3; ++axis) {
    const auto unit = axis == 0 ? backend::row_alignment_bytes / std::int64_t{sizeof(Real)} : 1;
    if (any_truth()) box.first[axis] = any_from(0, box.end[axis] - 1) / unit * unit;
    if (any_truth()) box.end[axis] = any_from(box.first[axis] + 1, box.end[axis]);
  }
  stencil::Grid<Real> grid(problem, problem.grid(), sweeps, {}, device);
  grid.allocate();
  grid.restart();
  const auto shape = static_cast<int>(any_from(0, std::ssize(kernels.shapes(sweeps, is_3d)) - 1));
  grid.run_pass(box, 0,
                {sweeps, shape, sweeps == 1 && any_truth(), problem.size[0], problem.size[1],
                 problem.size[2]});

  // The box has changed, and nothing around it.
  const auto with_ring = problem.grid().grown(1, problem.axes);
  const stencil::StencilProblem at_start{problem.size, problem.axes, 0};
  grid.for_each_part(box, 1, [&](const backend::Tile<Real>& tile, Real*) {
    RC_ASSERT(kernels.digest(stencil::subtile(tile, with_ring)) ==
              stencil::expected_digest<Real>(at_start, with_ring) -
                  stencil::expected_digest<Real>(at_start, box) +
                  stencil::expected_digest<Real>(problem, box));
  });
}

TEST_P(Variants, EveryPassGivesTheHostsBits) {
  check(check_one_pass<float>, check_one_pass<double>);
}

/// Throws WrongAnswer when the workload's own checks object.
std::uint64_t checksum_of(run::Workload& workload) {
  workload.prepare();
  std::ignore = workload.sample();
  std::ignore = workload.sample();
  return workload.conclude();
}

template <typename Real>
void check_stencil(backend::Device& device) {
  const bool is_3d = any_from(0, 2) == 0;
  const auto problem = any_problem(is_3d, static_cast<int>(any_from(1, 27)));
  v1::BenchRequest request;
  for (int axis = 0; axis < problem.axes; ++axis) request.add_size(problem.size[axis]);
  request.set_steps(problem.steps);
  request.set_fused_sweeps(any_depth(is_3d));
  request.set_norm(any_truth());
  mpi::Team team;
  run::Allowance allowance;
  if (any_truth()) {
    const auto whole =
        stencil::make_stencil<Real>(request, {}, team, device)->memory_need().device_bytes;
    allowance = {whole * any_from(0, 99) / 100, true};
  }
  const bool as_graph = device.facts().has_graphs && !allowance.may_spill && any_truth();
  request.set_launch(as_graph ? v1::BenchRequest::GRAPH : v1::BenchRequest::STREAM);
  RC_ASSERT(checksum_of(*stencil::make_stencil<Real>(request, allowance, team, device)) ==
            stencil::expected_digest<Real>(problem, problem.grid()));
}

TEST_P(Variants, EveryStencilGivesTheHostsBits) {
  check(check_stencil<float>, check_stencil<double>);
}

template <typename Real>
void check_reduce(backend::Device& device) {
  v1::BenchRequest request;
  request.set_elements(any_length(18));
  request.set_operation(static_cast<v1::BenchRequest::Operation>(any_from(0, 4)));
  request.set_reproducible(request.operation() == v1::BenchRequest::SUM);
  mpi::Team team;
  const run::Allowance tight{request.elements() * any_from(1, 3), true};
  RC_ASSERT(checksum_of(*reduce::make_reduce<Real>(request, {}, team, device)) ==
            checksum_of(*reduce::make_reduce<Real>(request, tight, team, device)));
}

TEST_P(Variants, EveryReductionIsRightWhetherOrNotItSpills) {
  check(check_reduce<float>, check_reduce<double>);
}

/// Values from all over the range, and their negatives, around one that must be all that is left.
template <typename Real>
void check_cancellation(backend::Device& device) {
  using Limits = std::numeric_limits<Real>;
  const auto count = any_length(15);
  const auto spread = any_length(11);
  const auto seed = any_from(0, 1 << 30);
  const Real left =
      *rc::gen::element<Real>(0.1F, -Limits::denorm_min(), Limits::max(), -Limits::infinity());
  std::vector<Real> values(2 * count + 1, left);
  for (std::int64_t index = 0; index < count; ++index) {
    const auto exponent =
        Limits::max_exponent - 1 - static_cast<int>(backend::scramble(seed + index) % spread);
    values[index] = std::ldexp(backend::initial_cell<Real>(index, seed), exponent);
    values[count + 1 + index] = -values[index];
  }
  const auto memory = device.allocate(values.size() * sizeof(Real));
  device.copy(memory.get(), values.data(), values.size() * sizeof(Real));
  auto& kernels = backend::kernels_of<Real>(device).reduce;
  kernels.start_exact_sum({static_cast<Real*>(memory.get()), std::ssize(values), 0});
  RC_ASSERT(kernels.finish_exact_sum().rounded() == double{left});
}

TEST_P(Variants, TheExactSumLosesNothingOnAnyData) {
  check(check_cancellation<float>, check_cancellation<double>);
}

double rounded_sum(std::initializer_list<double> values) {
  backend::ExactSum sum;
  for (const double value : values) sum.add(value);
  return sum.rounded();
}

TEST(ExactSum, RoundsOnceToTheNearestEven) {
  EXPECT_EQ(rounded_sum({}), 0);
  EXPECT_EQ(rounded_sum({1, 0x1p-53}), 1);
  EXPECT_EQ(rounded_sum({1, 0x1p-53, DBL_TRUE_MIN}), 1 + 0x1p-52);
  EXPECT_EQ(rounded_sum({-1, -0x1.8p-52}), -1 - 0x1p-51);
  EXPECT_EQ(rounded_sum({DBL_MAX, DBL_MAX, -DBL_MAX}), DBL_MAX);
  EXPECT_EQ(rounded_sum({DBL_MAX, DBL_MAX}), HUGE_VAL);
  EXPECT_TRUE(std::isnan(rounded_sum({HUGE_VAL, -HUGE_VAL})));
  EXPECT_TRUE(std::isnan(rounded_sum({1, NAN})));
}

}  // namespace
}  // namespace preheat::kernels
