/// The part of a run's result that one node records, when its daemon did not launch the run.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// Its rate is that of the node's own work, without the time it waited for others. A wrong answer
/// is recorded only by the nodes that it is blamed on.
[[nodiscard]] std::optional<v1::BenchResult> node_result_of(const v1::BenchResult& run,
                                                            const std::string& host);

template <typename Element, typename Wanted>
void keep_if(google::protobuf::RepeatedPtrField<Element>& list, Wanted wanted) {
  list.erase(std::remove_if(list.begin(), list.end(), std::not_fn(wanted)), list.end());
}

}  // namespace preheat
