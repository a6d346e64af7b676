#include "common/running_digest.h"

#include <xxhash.h>

#include <new>

namespace preheat {

RunningDigest::RunningDigest(std::uint64_t seed)
    : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset_withSeed(state_.get(), seed);
}

void RunningDigest::add(std::string_view piece) {
  XXH3_64bits_update(state_.get(), piece.data(), piece.size());
}

std::uint64_t RunningDigest::value() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace preheat
