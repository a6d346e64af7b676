/// Names the ranks that held up a run, from what the others reported at their deadline.
#pragma once

#include <string>
#include <vector>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// One line. There must be a stall.
[[nodiscard]] std::string describe_hang(const v1::RankHosts& ranks,
                                        const std::vector<v1::Stall>& stalls);

}  // namespace preheat
