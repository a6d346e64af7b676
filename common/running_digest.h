/// digest() for bytes that come in pieces.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

struct XXH3_state_s;  // NOLINT(readability-identifier-naming)

namespace preheat {

class RunningDigest {
 public:
  explicit RunningDigest(std::uint64_t seed = 0);

  void add(std::string_view piece);
  [[nodiscard]] std::uint64_t value() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace preheat
