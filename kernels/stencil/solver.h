/// Takes one rank's block through the steps: halos, overlap, spilling and graphs.
#pragma once

#include <functional>
#include <span>

#include "kernels/run/workload.h"
#include "kernels/stencil/halo.h"
#include "kernels/stencil/variant.h"

namespace preheat::kernels::stencil {

template <typename Real>
class Solver {
 public:
  Solver(const StencilProblem& problem, const Box& block, const Grid<Real>& grid,
         const HaloExchange<Real>& halo, bool with_norm, mpi::Team& team, backend::Device& device)
      : problem_(problem),
        block_(block),
        grid_(grid),
        halo_(halo),
        with_norm_(with_norm),
        is_gpu_(device.facts().is_gpu()),
        team_(team),
        device_(device),
        kernels_(backend::kernels_of<Real>(device).stencil) {}

  /// Plain kernels, one after the other, from `side`.
  void reference_sweep(int side) const {
    exchange(side, 1);
    team_.attempt([&] {
      grid_.for_each_part(block_, side,
                          [&](auto from, Real* to) { kernels_.reference_sweep(from, to); });
    });
  }

  /// A function that runs all the steps from side 0. It must not outlive the solver.
  [[nodiscard]] std::function<void()> program(const Variant& variant) const {
    auto schedule = schedule_of(problem_.steps, variant.sweeps, with_norm_);
    if (!variant.is_graph) {
      return [this, schedule, variant] {
        for_each_pass(schedule, variant, [&](int side, const Pass& pass) { run_pass(side, pass); });
      };
    }
    // One graph is replayed for a long run. It has an even length, so it ends on side 0.
    constexpr std::uint32_t batch_passes = 256;
    const auto batches = (schedule.front().count - 1) / batch_passes;
    schedule.front().count -= batches * batch_passes;
    const auto batch =
        batches == 0 ? nullptr : launches({{variant.sweeps, batch_passes}}, variant, block_);
    return [this, batches, batch, rest = launches(schedule, variant, block_)] {
      team_.attempt([&] {
        for (std::uint32_t done = 0; done < batches; ++done) batch();
        rest();
      });
    };
  }

  /// What one sweep takes in this variant, without halos, in the best of a few runs.
  [[nodiscard]] Seconds time_sweep(const Variant& variant, const Box& box,
                                   std::uint32_t passes) const {
    const auto run_passes = launches({{variant.sweeps, passes}}, variant, box);
    run_passes();
    auto best = Seconds::max();
    for (int round = 0; round < 3; ++round) {
      device_.wait();
      device_.start_timer();
      run_passes();
      best = std::min(best, device_.stop_timer());
    }
    return best / passes / variant.sweeps;
  }

  /// The kernels of one pass.
  [[nodiscard]] std::size_t launches_in_pass(int sweeps) const {
    const auto sweeping = grid_.plan().chunks() > 0
                              ? 2 * grid_.plan().chunks()
                              : 1 + overlap_of(problem_, block_, sweeps, sizeof(Real)).rim.size();
    return block_.empty() ? 0 : sweeping + 2 * halo_.neighbours(sweeps);
  }

 private:
  template <typename Run>
  void for_each_pass(std::span<const Passes> schedule, const Variant& variant,
                     const Run& run) const {
    int side = 0;
    for (const auto& [sweeps, count] : schedule) {
      const Pass pass{.sweeps = sweeps,
                      .shape = sweeps == variant.sweeps ? variant.shape : 0,
                      .adds_to_norm = with_norm_ && sweeps == 1,
                      .grid_width = problem_.size[0],
                      .grid_height = problem_.size[1],
                      .grid_depth = problem_.size[2]};
      for (std::uint32_t done = 0; done < count; ++done, side = 1 - side) run(side, pass);
    }
  }

  /// Passes over a resident box, with no exchange between them.
  [[nodiscard]] std::function<void()> launches(const std::vector<Passes>& schedule,
                                               const Variant& variant, const Box& box) const {
    const auto launch = [this, schedule, variant, box] {
      for_each_pass(schedule, variant, [&](int side, const Pass& pass) {
        if (pass.adds_to_norm) kernels_.clear_norm();
        grid_.run_pass(box, side, pass);
      });
    };
    return variant.is_graph ? device_.record(launch) : launch;
  }

  void exchange(int side, int sweeps) const {
    if (halo_.neighbours(sweeps) > 0) {
      halo_.pack(grid_, side, sweeps);
      halo_.send(sweeps)();
      halo_.unpack(grid_, side, sweeps);
    }
    team_.attempt([&] { grid_.join_slabs(side, sweeps); });
  }

  void run_pass(int side, const Pass& pass) const {
    if (block_.empty()) return;
    if (pass.adds_to_norm) team_.attempt([&] { kernels_.clear_norm(); });
    const auto sweep = [&](std::span<const Box> boxes) {
      run::run_own_kernels(team_, device_, [&] {
        for (const auto& box : boxes) grid_.run_pass(box, side, pass);
      });
    };
    if (grid_.plan().chunks() > 0) {
      exchange(side, pass.sweeps);
      run::run_own_kernels(team_, device_, [&] { grid_.stream_pass(side, pass); });
    } else if (halo_.neighbours(pass.sweeps) == 0) {
      sweep({&block_, 1});
    } else {
      const auto overlap = overlap_of(problem_, block_, pass.sweeps, sizeof(Real));
      halo_.pack(grid_, side, pass.sweeps);
      // A launch returns at once, but the CPU's sweep returns when it is done.
      if (is_gpu_) sweep({&overlap.interior, 1});
      const auto await_edges = halo_.send(pass.sweeps);
      if (!is_gpu_) sweep({&overlap.interior, 1});
      await_edges();
      halo_.unpack(grid_, side, pass.sweeps);
      sweep(overlap.rim);
    }
  }

  StencilProblem problem_;
  Box block_;
  const Grid<Real>& grid_;
  const HaloExchange<Real>& halo_;
  bool with_norm_;
  bool is_gpu_;
  mpi::Team& team_;
  backend::Device& device_;
  Kernels<Real>& kernels_;
};

}  // namespace preheat::kernels::stencil
