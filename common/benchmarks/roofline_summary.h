/// The roofline's ceilings in words.
#pragma once

#include <string>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// A paragraph for each rank that has a roofline.
[[nodiscard]] std::string summarize_rooflines(const v1::BenchResult& result);

}  // namespace preheat
