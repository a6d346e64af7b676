#include "kernels/stencil/stencil.h"

#include <bit>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/installation.h"
#include "common/messages.h"
#include "kernels/run/device_run.h"
#include "kernels/run/tuning.h"
#include "kernels/stencil/light_cone.h"
#include "kernels/stencil/solver.h"

namespace preheat::kernels::stencil {
namespace {

/// Enough to use both sides' halos several times, and few enough for the host to follow.
constexpr std::uint32_t host_checked_steps = 8;
/// No machine holds a grid of more cells, and up to here no size overflows.
constexpr std::uint64_t max_cells = std::uint64_t{1} << 50;
/// A sweep of fewer cells is not much longer than its launch, and one of more tunes no differently.
constexpr std::int64_t brief_cells = 1 << 23;
constexpr std::int64_t max_tuning_cells = 1 << 28;

/// The request's size, times the ranks along each axis.
StencilProblem problem_of(const v1::BenchRequest& request, const Extent& multiples = {1, 1, 1}) {
  StencilProblem problem{.axes = request.size_size(), .steps = request.steps()};
  std::uint64_t cells = 1;
  for (int axis = 0; axis < problem.axes; ++axis) {
    const auto length = run::saturating_multiply(request.size(axis), multiples[axis]);
    problem.size[axis] = static_cast<std::int64_t>(length);
    cells = run::saturating_multiply(cells, length);
  }
  if (cells > max_cells) {
    fail(Fault::bad_input, "the problem does not fit: it needs memory for more than 2^50 cells");
  }
  return problem;
}

std::string describe(const Box& box, int axes) {
  constexpr std::array names{"columns", "rows", "planes"};
  std::vector<std::string> ranges(axes);
  for (int axis = 0; axis < axes; ++axis) {
    ranges[axis] = fmt::format("{} {} to {}", names[axis], box.first[axis], box.end[axis] - 1);
  }
  return join(ranges, ", ");
}

Mailboxes mailboxes_for(const v1::BenchRequest& request, const mpi::Team& team) {
  const bool takes_pointers =
      !request.pinned_halos() && team.takes_device_memory(name_of(request.backend()));
  return takes_pointers ? Mailboxes::device : Mailboxes::pinned;
}

/// Every cell of every sample must equal that of a run of the plain kernel. That run shares the
/// device and the halo exchange, so the host checks its first steps, along every block's edges.
template <typename Real>
class Stencil final : public run::Workload {
 public:
  Stencil(const v1::BenchRequest& request, const run::Allowance& allowance, mpi::Team& team,
          backend::Device& device)
      : request_(request),
        rank_grid_(arrange_ranks(problem_of(request), team.size())),
        problem_(run::is_weak(request) ? problem_of(request, rank_grid_) : problem_of(request)),
        block_(block_of(problem_, rank_grid_, team.rank())),
        team_(team),
        device_(device),
        kernels_(backend::kernels_of<Real>(device).stencil),
        halo_(problem_, rank_grid_, deepest_pass(request), mailboxes_for(request, team), team,
              device),
        grid_(problem_, block_, deepest_pass(request), allowance.less(halo_.need().device_bytes),
              device),
        solver_(problem_, block_, grid_, halo_, request.norm(), team, device) {}

  [[nodiscard]] run::MemoryNeed memory_need() const override {
    return grid_.plan().need + halo_.need();
  }

  void prepare() override {
    team_.together([&] {
      grid_.allocate();
      halo_.allocate();
      grid_.restart();
    });
    choose_variant();
    run_reference();
    team_.together([&] { program_ = solver_.program(variant_); });
  }

  [[nodiscard]] run::SampleTime sample() override {
    team_.attempt([&] { grid_.restart(); });
    const auto time = run::time_on_device(team_, device_, [&] {
      program_();
      if (team_.size() == 1) return;
      // Ranks that take turns on one GPU would otherwise each time only their own turn.
      team_.attempt([&] { device_.wait(); });
      team_.barrier();
    });
    std::string failure;
    team_.attempt([&] { failure = check_sample(); });
    run::throw_if_any_wrong(team_, failure);
    return time;
  }

  [[nodiscard]] std::uint64_t conclude() override {
    squares_ = team_.sum(squares_);
    return team_.sum(expected_digest_);
  }

  /// A pass reads each cell once and writes it once.
  [[nodiscard]] run::SampleCost cost() const override {
    const auto cells = static_cast<double>(block_.cells());
    const auto& plan = grid_.plan();
    const auto downloaded = plan.spilled_units * grid_.layout().layer_bytes();
    const auto uploaded = downloaded + plan.chunks() * grid_.layout().bytes(0);
    run::SampleCost cost{.computes_in_fp64 = std::is_same_v<Real, double>,
                         .is_graph = variant_.is_graph,
                         .spilled_bytes = plan.need.staging_bytes};
    for (const auto& [sweeps, count] : schedule()) {
      const int norm_instructions = request_.norm() && sweeps == 1 ? 2 : 0;
      cost.memory_bytes += 2.0 * sizeof(Real) * cells * count;
      // Fused 2-D sweeps share one multiplication.
      const int instructions = problem_.axes == 3 ? 6 * sweeps : 3 * sweeps + 1;
      cost.instructions += cells * count * (instructions + norm_instructions);
      cost.launches += static_cast<double>(solver_.launches_in_pass(sweeps)) * count;
      cost.uploaded_bytes += static_cast<double>(uploaded) * count;
      cost.downloaded_bytes += static_cast<double>(downloaded) * count;
    }
    return cost;
  }

  [[nodiscard]] Seconds time_network() override {
    Seconds total{};
    for (const auto& passes : schedule()) {
      total +=
          passes.count * run::time_messages(team_, device_, [&] { halo_.send(passes.sweeps)(); });
    }
    return total;
  }

  void describe_run(v1::BenchResult& result) const override {
    result.set_fused_sweeps(variant_.sweeps);
    auto variant = variant_.name;
    if (team_.size() > 1 && device_.facts().is_gpu()) {
      const bool is_pinned = mailboxes_for(request_, team_) == Mailboxes::pinned;
      variant += is_pinned ? ", halos in pinned memory" : ", halos in GPU memory";
    }
    result.set_variant(variant);
    for (int axis = 0; axis < problem_.axes; ++axis) {
      result.add_rank_grid(static_cast<std::uint32_t>(rank_grid_[axis]));
    }
    if (!result.verified()) return;
    if (request_.norm()) result.set_value(std::sqrt(squares_));
    const double updates = static_cast<double>(problem_.grid().cells()) * problem_.steps;
    const double seconds = result.seconds().median();
    if (seconds > 0) result.set_cell_updates_per_second(updates / seconds);
  }

  void release() override {
    grid_.release();
    halo_.release();
  }

 private:
  [[nodiscard]] std::vector<Passes> schedule() const {
    return schedule_of(problem_.steps, variant_.sweeps, request_.norm());
  }

  [[nodiscard]] std::uint64_t digest(const Box& box, int side) const {
    std::uint64_t total = 0;
    grid_.for_each_part(box, side, [&](auto tile, Real*) { total += kernels_.digest(tile); });
    return total;
  }

  /// Rank 0 chooses for all: they must fuse alike, and may share its GPU.
  void choose_variant() {
    const auto facts = device_.facts();
    const auto layer_cells = block_.cells() / std::max<std::int64_t>(block_.length(outer()), 1);
    const auto tried = grid_.resident().cut(
        outer(), 0, 1 + max_tuning_cells / std::max<std::int64_t>(layer_cells, 1));
    const VariantChoices choices{
        .shapes = [&](int sweeps) { return kernels_.shapes(sweeps, problem_.axes == 3); },
        .has_graphs = facts.has_graphs && team_.size() == 1 && grid_.plan().chunks() == 0,
        .is_brief = tried.cells() < brief_cells};
    std::vector<Variant> variants;
    std::uint64_t chosen = 0;
    team_.together([&] {
      variants = variants_for(request_, choices);
      if (team_.rank() != 0) return;
      // With nothing resident there is nothing to measure, and the fewest passes move least.
      if (tried.empty()) {
        chosen = std::ranges::max_element(variants, {}, &Variant::sweeps) - variants.begin();
        return;
      }
      std::vector<std::string> names(variants.size());
      std::ranges::transform(variants, names.begin(), &Variant::name);
      chosen = run::choose_fastest(
          run::tuning_directory(), key(facts, tried, names), names, [&](auto index) {
            return solver_.time_sweep(variants[index], tried, choices.is_brief ? 32 : 2);
          });
    });
    variant_ = variants.at(team_.sum(chosen));
  }

  /// Sizes count by their power of two. The first and last choice tell the lists apart.
  [[nodiscard]] std::string key(const backend::DeviceFacts& facts, const Box& box,
                                const std::vector<std::string>& choices) const {
    std::vector<std::uint64_t> size(problem_.axes);
    for (int axis = 0; axis < problem_.axes; ++axis) {
      size[axis] = std::bit_floor(static_cast<std::uint64_t>(box.length(axis)));
    }
    return fmt::format("preheat {}; {}; driver {}; {} stencil of {}{}; from {} to {}", version(),
                       facts.model, facts.driver, name_of(request_.precision()),
                       fmt::join(size, "x"), request_.norm() ? " with norm" : "", choices.front(),
                       choices.back());
  }

  void run_reference() {
    team_.attempt([&] { grid_.restart(); });
    // The samples start on the other side, so a bad memory cell cannot spoil both runs alike.
    int side = 1;
    for (std::uint32_t done = 0; done < problem_.steps;) {
      solver_.reference_sweep(side);
      side = 1 - side;
      if (++done != std::min(problem_.steps, host_checked_steps)) continue;
      std::string failure;
      team_.attempt([&] { failure = check_on_host(done, side); });
      run::throw_if_any_wrong(team_, failure);
    }
    team_.together([&] {
      expected_digest_ = digest(block_, side);
      if (!request_.norm()) return;
      grid_.for_each_part(block_, side, [&](auto last, Real* before) {
        expected_squares_ += kernels_.squared_distance(last, before);
      });
    });
  }

  [[nodiscard]] std::string check_on_host(std::uint32_t steps, int side) const {
    const auto ends_and_middle = [&](int axis) {
      return std::set{block_.first[axis], (block_.first[axis] + block_.end[axis]) / 2,
                      block_.end[axis] - 1};
    };
    for (const auto plane : ends_and_middle(2)) {
      for (const auto row : ends_and_middle(1)) {
        const auto line = block_.cut(2, plane, plane + 1).cut(1, row, row + 1);
        if (line.empty()) continue;
        const auto expected = expected_digest<Real>({problem_.size, problem_.axes, steps}, line);
        if (digest(line, side) == expected) continue;
        return fmt::format("row {}{} differs from the host's after {}", row,
                           problem_.axes == 3 ? fmt::format(" of plane {}", plane) : "",
                           counted(steps, "step"));
      }
    }
    return {};
  }

  [[nodiscard]] std::string check_sample() {
    int side = 0;
    for (const auto& passes : schedule()) side ^= static_cast<int>(passes.count % 2);
    if (digest(block_, side) != expected_digest_) {
      return describe(block_, problem_.axes) + " differ from the reference kernel's";
    }
    if (!request_.norm() || block_.empty()) return {};
    // The one comparison that is not exact: each variant adds the squares in its own order.
    const double tolerance = sizeof(Real) == sizeof(float) ? 1e-3 : 1e-9;
    squares_ = kernels_.squared_norm();
    if (std::abs(squares_ - expected_squares_) <= tolerance * expected_squares_) return {};
    return fmt::format("the residual norm is {}, not {}", std::sqrt(squares_),
                       std::sqrt(expected_squares_));
  }

  [[nodiscard]] int outer() const { return problem_.axes - 1; }

  v1::BenchRequest request_;
  Extent rank_grid_;
  StencilProblem problem_;
  Box block_;
  mpi::Team& team_;
  backend::Device& device_;
  Kernels<Real>& kernels_;
  HaloExchange<Real> halo_;
  Grid<Real> grid_;
  Solver<Real> solver_;
  Variant variant_;
  std::function<void()> program_;
  std::uint64_t expected_digest_ = 0;
  double expected_squares_ = 0;
  double squares_ = 0;
};

}  // namespace

template <typename Real>
std::unique_ptr<run::Workload> make_stencil(const v1::BenchRequest& request,
                                            const run::Allowance& allowance, mpi::Team& team,
                                            backend::Device& device) {
  return std::make_unique<Stencil<Real>>(request, allowance, team, device);
}

template std::unique_ptr<run::Workload> make_stencil<float>(const v1::BenchRequest&,
                                                            const run::Allowance&, mpi::Team&,
                                                            backend::Device&);
template std::unique_ptr<run::Workload> make_stencil<double>(const v1::BenchRequest&,
                                                             const run::Allowance&, mpi::Team&,
                                                             backend::Device&);

v1::BenchResult run_benchmark(const run::Context& context) {
  return run::run_workload(context, make_stencil<float>, make_stencil<double>);
}

}  // namespace preheat::kernels::stencil
