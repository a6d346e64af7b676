/// The ways to run a stencil's steps, all of which give the same bits.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "preheat/v1/bench.pb.h"

namespace preheat::kernels::stencil {

struct Variant {
  int sweeps = 1;  ///< In a full pass.
  int shape = 0;
  bool is_graph = false;
  std::string name;
};

struct VariantChoices {
  std::function<std::vector<std::string>(int sweeps)> shapes;
  /// Whether graphs can be used, and whether the kernels are short enough to gain from them.
  bool has_graphs = false;
  bool is_brief = false;
};

/// The maximum number of sweeps in a pass. Throws Fault::bad_input for a number that no kernel
/// fuses.
[[nodiscard]] int deepest_pass(const v1::BenchRequest& request);

/// The variants that the request allows. There is at least one.
[[nodiscard]] std::vector<Variant> variants_for(const v1::BenchRequest& request,
                                                const VariantChoices& choices);

/// `count` passes of `sweeps` sweeps each.
struct Passes {
  int sweeps;
  std::uint32_t count;

  friend bool operator==(const Passes&, const Passes&) = default;
};

/// Full passes, then ever shallower ones for the steps that are left. Only a single sweep computes
/// the norm, so with it the last pass is one.
[[nodiscard]] std::vector<Passes> schedule_of(std::uint32_t steps, int sweeps, bool with_norm);

}  // namespace preheat::kernels::stencil
