/// A rank's part of a reduction's one or two arrays, on the device as far as they fit.
#pragma once

#include <array>
#include <vector>

#include "kernels/run/spill.h"

namespace preheat::kernels::reduce {

template <typename Real>
class Arrays {
  /// Arrays are cut between lines, which keeps every piece aligned.
  static constexpr std::uint64_t line_elements = backend::row_alignment_bytes / sizeof(Real);

 public:
  Arrays(const backend::Part& part, const std::vector<backend::Pattern>& patterns,
         const run::Allowance& allowance, backend::Device& device)
      : part_(part),
        plan_(run::plan_spill({.units = part.count == 0 ? 0 : (part.count - 1) / line_elements + 1,
                               .unit_bytes = backend::row_alignment_bytes,
                               .count = patterns.size()},
                              allowance)),
        device_(device),
        kernels_(backend::kernels_of<Real>(device).arrays) {
    for (const auto pattern : patterns) arrays_.push_back({.pattern = pattern});
  }

  [[nodiscard]] const run::SpillPlan& plan() const { return plan_; }
  [[nodiscard]] std::size_t count() const { return arrays_.size(); }

  void allocate_and_fill() {
    for (auto& array : arrays_) {
      if (plan_.resident_units > 0) array.resident = device_.allocate(bytes(plan_.resident_units));
      if (plan_.spilled_units == 0) continue;
      array.spilled = device_.allocate_staging(bytes(plan_.spilled_units));
      for (auto& window : array.windows) window = device_.allocate(bytes(plan_.chunk_units));
    }
    for_each_stored([&](const auto& segment) { kernels_.fill(segment); });
  }

  void release() {
    for (auto& array : arrays_) array = {.pattern = array.pattern};
  }

  [[nodiscard]] std::uint64_t count_altered() const {
    std::uint64_t altered = 0;
    for_each_stored([&](const auto& segment) { altered += kernels_.count_altered(segment); });
    return altered;
  }

  /// Calls `fold(segment, others)` for pieces of the first array that cover it, each in the
  /// device's memory. `others` is the same piece of the last array.
  template <typename FoldPiece>
  void pass_through(const FoldPiece& fold) const {
    const auto fold_resident = [&](const backend::Part& lines) {
      if (lines.count == 0) return;
      fold(segment_at(line_in(arrays_.front().resident, lines.first), lines, arrays_.front()),
           line_in(arrays_.back().resident, lines.first));
    };
    if (plan_.chunks() == 0) return fold_resident({0, plan_.resident_units});

    const auto upload = [&](std::uint64_t index) {
      const auto chunk = plan_.chunk(index);
      for (const auto& array : arrays_) {
        device_.copy_in(backend::Queue::upload, array.windows[index % 2].get(),
                        line_in(array.spilled, chunk.first), bytes(chunk.count));
      }
    };
    const auto compute = [&](std::uint64_t index) {
      const auto chunk = plan_.chunk(index);
      fold(segment_at(line_in(arrays_.front().windows[index % 2], 0),
                      {plan_.resident_units + chunk.first, chunk.count}, arrays_.front()),
           line_in(arrays_.back().windows[index % 2], 0));
      fold_resident(plan_.resident_part(index));
    };
    run::stream_chunks(device_, plan_.chunks(), upload, compute, [](std::uint64_t) {});
  }

 private:
  struct Array {
    backend::Pattern pattern;
    backend::Memory resident;
    backend::Memory spilled;
    std::array<backend::Memory, 2> windows;
  };

  [[nodiscard]] static std::uint64_t bytes(std::uint64_t lines) {
    return lines * backend::row_alignment_bytes;
  }

  [[nodiscard]] static Real* line_in(const backend::Memory& memory, std::uint64_t line) {
    return static_cast<Real*>(memory.get()) + line * line_elements;
  }

  /// The last line may not be full.
  [[nodiscard]] backend::Segment<Real> segment_at(Real* elements, const backend::Part& lines,
                                                  const Array& array) const {
    const auto first = lines.first * line_elements;
    const auto end = std::min(lines.end() * line_elements, part_.count);
    return {elements, static_cast<std::int64_t>(end - first),
            static_cast<std::int64_t>(part_.first + first), array.pattern};
  }

  template <typename Visit>
  void for_each_stored(const Visit& visit) const {
    for (const auto& array : arrays_) {
      if (array.resident) {
        visit(segment_at(line_in(array.resident, 0), {0, plan_.resident_units}, array));
      }
      if (array.spilled) {
        visit(segment_at(line_in(array.spilled, 0), {plan_.resident_units, plan_.spilled_units},
                         array));
      }
    }
  }

  backend::Part part_;
  run::SpillPlan plan_;
  backend::Device& device_;
  backend::ArrayKernels<Real>& kernels_;
  std::vector<Array> arrays_;
};

}  // namespace preheat::kernels::reduce
