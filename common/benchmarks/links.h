/// The links benchmark's results: their medians, and their words.
#pragma once

#include <string>
#include <vector>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// The bandwidth and the latency that each have `place` better ones before them.
[[nodiscard]] v1::LinkFigures ranked(std::vector<v1::LinkFigures> links, std::size_t place);

/// "node gpu07" or "link gpu02 - gpu05".
[[nodiscard]] std::string name_of_fault(const v1::LinkFault& fault);

/// Its figures, and how they compare with the typical link's.
[[nodiscard]] std::string figures_of_fault(const v1::LinkFault& fault);

/// Several lines for people: the faults, and for a few nodes each link too.
[[nodiscard]] std::string summarize_links(const v1::BenchResult& result);

}  // namespace preheat
