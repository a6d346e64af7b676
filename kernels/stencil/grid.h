/// A rank's block of the grid in memory, twice: a pass reads one side and writes the other.
#pragma once

#include <array>
#include <vector>

#include "kernels/run/spill.h"
#include "kernels/stencil/decomposition.h"
#include "kernels/stencil/kernels.h"

namespace preheat::kernels::stencil {

/// The block's first layers are on the device, and any that do not fit are in the host's memory.
/// Each of the two slabs has a halo of its own. The plain kernels reach both where they are.
template <typename Real>
class Grid {
 public:
  Grid(const StencilProblem& problem, const Box& block, int halo, const run::Allowance& allowance,
       backend::Device& device)
      : problem_(problem),
        block_(block),
        halo_(halo),
        layout_(block, problem.axes, halo, sizeof(Real)),
        plan_(
            run::plan_spill({.units = block.empty() ? 0 : std::uint64_t(block.length(outer_axis())),
                             .unit_bytes = layout_.layer_bytes(),
                             .extra_bytes = layout_.bytes(0),
                             .count = 2},
                            allowance)),
        device_(device),
        kernels_(backend::kernels_of<Real>(device).stencil) {}

  [[nodiscard]] const run::SpillPlan& plan() const { return plan_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Box resident() const { return layers({0, plan_.resident_units}); }

  void allocate() {
    if (plan_.resident_units > 0) add_slab(resident(), &backend::Device::allocate);
    if (plan_.spilled_units == 0) return;
    add_slab(layers({plan_.resident_units, plan_.spilled_units}),
             &backend::Device::allocate_staging);
    for (auto& window : windows_) window = device_.allocate(layout_.bytes(plan_.chunk_units));
  }

  void release() {
    slabs_.clear();
    windows_ = {};
  }

  /// Fills both sides: each needs the ring, and neither may keep an earlier answer.
  void restart() {
    for (const auto& slab : slabs_) {
      const auto filled =
          slab.box.grown(halo_, problem_.axes).within(problem_.grid().grown(1, problem_.axes));
      for (const auto& side : slab.sides) kernels_.fill(subtile(side, filled));
    }
  }

  /// Calls `visit(from, to)` for the part of `box` in each slab.
  template <typename Visit>
  void for_each_part(const Box& box, int side, const Visit& visit) const {
    for (const auto& slab : slabs_) {
      const auto part = box.within(slab.box);
      if (part.empty()) continue;
      visit(subtile(slab.sides[side], part), subtile(slab.sides[1 - side], part).cells);
    }
  }

  /// Copies the block's own cells into a tile that holds `box`.
  void read(const Box& box, int side, const backend::Tile<Real>& to) const {
    for (const auto& slab : slabs_) copy(box.within(slab.box), slab.sides[side], to);
  }

  /// Copies a tile that holds `box` into the halos.
  void write(const Box& box, int side, const backend::Tile<Real>& from) const {
    for (const auto& slab : slabs_) {
      copy(box.within(slab.box.grown(halo_, problem_.axes)), from, slab.sides[side]);
    }
  }

  /// Brings the halos between the two slabs up to date.
  void join_slabs(int side, int sweeps) const {
    for (std::size_t index = 0; slabs_.size() == 2 && index < 2; ++index) {
      read(slabs_[index].box.grown(sweeps, problem_.axes).within(slabs_[1 - index].box), side,
           slabs_[index].sides[side]);
    }
  }

  void run_pass(const Box& box, int side, const Pass& pass) const {
    for_each_part(box, side, [&](auto from, Real* to) { kernels_.run_pass(from, to, pass); });
  }

  /// A pass over the whole of a block that has spilled.
  void stream_pass(int side, const Pass& pass) const {
    const auto host_bytes = [&](int of_side, const backend::Part& chunk) {
      return static_cast<std::byte*>(slabs_.back().memory[of_side].get()) +
             chunk.first * layout_.layer_bytes();
    };
    const auto input = [&](std::uint64_t index) { return windows_[index % 2].get(); };
    const auto output = [&](std::uint64_t index) { return windows_[2 + index % 2].get(); };
    const auto upload = [&](std::uint64_t index) {
      const auto chunk = plan_.chunk(index);
      device_.copy_in(backend::Queue::upload, input(index), host_bytes(side, chunk),
                      layout_.bytes(chunk.count));
    };
    const auto compute = [&](std::uint64_t index) {
      const auto chunk = plan_.chunk(index);
      const auto box = layers({plan_.resident_units + chunk.first, chunk.count});
      // Full layers are downloaded, so the ring between their rows has to come along.
      device_.copy(output(index), input(index), layout_.bytes(chunk.count));
      kernels_.run_pass(layout_.tile_in<Real>(input(index), box),
                        layout_.tile_in<Real>(output(index), box).cells, pass);
      run_pass(layers(plan_.resident_part(index)), side, pass);
    };
    const auto download = [&](std::uint64_t index) {
      const auto chunk = plan_.chunk(index);
      device_.copy_in(backend::Queue::download, host_bytes(1 - side, chunk) + layout_.front_bytes(),
                      static_cast<std::byte*>(output(index)) + layout_.front_bytes(),
                      chunk.count * layout_.layer_bytes());
    };
    run::stream_chunks(device_, plan_.chunks(), upload, compute, download);
  }

 private:
  struct Slab {
    Box box;
    std::array<backend::Memory, 2> memory;
    std::array<backend::Tile<Real>, 2> sides;
  };

  [[nodiscard]] int outer_axis() const { return problem_.axes - 1; }

  [[nodiscard]] Box layers(const backend::Part& part) const {
    const auto first = block_.first[outer_axis()] + static_cast<std::int64_t>(part.first);
    return block_.cut(outer_axis(), first, first + static_cast<std::int64_t>(part.count));
  }

  void add_slab(const Box& box, backend::Memory (backend::Device::*allocate_on)(std::uint64_t)) {
    Slab slab{.box = box};
    for (const int side : {0, 1}) {
      slab.memory[side] = (device_.*allocate_on)(layout_.bytes(box.length(outer_axis())));
      slab.sides[side] = layout_.tile_in<Real>(slab.memory[side].get(), box);
    }
    slabs_.push_back(std::move(slab));
  }

  void copy(const Box& box, const backend::Tile<Real>& from, const backend::Tile<Real>& to) const {
    if (!box.empty()) kernels_.copy(subtile(from, box), subtile(to, box));
  }

  StencilProblem problem_;
  Box block_;
  int halo_;
  Layout layout_;
  run::SpillPlan plan_;
  backend::Device& device_;
  Kernels<Real>& kernels_;
  std::vector<Slab> slabs_;
  std::array<backend::Memory, 4> windows_;
};

}  // namespace preheat::kernels::stencil
