#include "client/binaries/fat_binary.h"
#include "tests/fuzz/fuzz_input.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return preheat::parse_input(data, size, [](int descriptor) {
    const auto file = preheat::client::Extent::whole_file(descriptor);
    for (const auto& module : preheat::client::read_fat_binaries(file)) {
      std::ignore = preheat::client::holds_kernels(file, module);
      for (const auto& image : module.images)
        std::ignore = preheat::client::read_image(file, image);
    }
  });
}
