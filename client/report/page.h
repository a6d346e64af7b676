/// A report as one HTML page, which needs no script, no other file and no network.
#pragma once

#include "client/report/concerns.h"

namespace preheat::client {

/// A report, and what was concluded from it.
struct Assessment {
  explicit Assessment(const v1::Report& gathered)
      : report(gathered),
        comparisons(compare(report)),
        concerns(find_concerns(report, comparisons)) {}

  const v1::Report& report;
  std::vector<Comparison> comparisons;
  std::vector<Concern> concerns;
};

[[nodiscard]] std::string render_page(const Assessment& assessment);

}  // namespace preheat::client
