/// Random inputs for property tests.
#pragma once

#include <cstdint>

#include <rapidcheck.h>

namespace preheat::kernels {

inline std::int64_t any_from(std::int64_t least, std::int64_t most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

}  // namespace preheat::kernels
