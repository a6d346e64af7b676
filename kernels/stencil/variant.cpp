#include "kernels/stencil/variant.h"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/error.h"
#include "kernels/stencil/kernels.h"

namespace preheat::kernels::stencil {

int deepest_pass(const v1::BenchRequest& request) {
  const bool is_3d = request.size_size() == 3;
  const std::span depths(
      pass_depths.begin(),
      is_3d ? std::ranges::upper_bound(pass_depths, deepest_3d_pass) : pass_depths.end());
  const auto asked = request.tune_fusion() ? depths.back()
                                           : static_cast<int>(std::max(request.fused_sweeps(), 1U));
  if (std::ranges::count(depths, asked) == 0) {
    fail(Fault::bad_input, "fuse: {} is not one of {} or auto{}", request.fused_sweeps(),
         fmt::join(depths, ", "), is_3d ? ", which a 3-D grid takes" : "");
  }
  return schedule_of(request.steps(), asked, request.norm()).front().sweeps;
}

std::vector<Variant> variants_for(const v1::BenchRequest& request, const VariantChoices& choices) {
  const bool needs_graph = request.launch() == v1::BenchRequest::GRAPH;
  if (needs_graph && !choices.has_graphs) {
    fail(Fault::bad_input, "launch: a graph needs one rank, with the whole grid in a GPU's memory");
  }
  const bool tries_graph = choices.has_graphs && choices.is_brief &&
                           request.launch() == v1::BenchRequest::LAUNCH_UNSPECIFIED;
  const int deepest = deepest_pass(request);
  std::vector<Variant> variants;
  for (const int sweeps : pass_depths) {
    if (request.tune_fusion() ? sweeps > deepest : sweeps != deepest) continue;
    const auto shapes = choices.shapes(sweeps);
    const auto depth = sweeps == 1 ? "single sweeps" : fmt::format("{} fused sweeps", sweeps);
    for (int shape = 0; shape < std::ssize(shapes); ++shape) {
      const auto name = fmt::format("{}, {}", depth, shapes[shape]);
      if (!needs_graph) variants.push_back({sweeps, shape, false, name});
      if (needs_graph || tries_graph)
        variants.push_back({sweeps, shape, true, name + ", as a graph"});
    }
  }
  return variants;
}

std::vector<Passes> schedule_of(std::uint32_t steps, int sweeps, bool with_norm) {
  std::vector<Passes> schedule;
  auto deepest_first = pass_depths;
  std::ranges::reverse(deepest_first);
  for (const int depth : deepest_first) {
    const auto kept = with_norm && depth > 1 ? std::min(steps, 1U) : 0;
    const std::uint32_t count = depth > sweeps ? 0 : (steps - kept) / depth;
    if (count > 0) schedule.push_back({depth, count});
    steps -= count * depth;
  }
  return schedule;
}

}  // namespace preheat::kernels::stencil
