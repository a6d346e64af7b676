#include "client/binaries/binary.h"
#include "tests/fuzz/fuzz_input.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return preheat::parse_input(
      data, size, [](int descriptor) { std::ignore = preheat::client::read_binary(descriptor); });
}
