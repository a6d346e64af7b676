#include "kernels/check/memory_patterns.h"

#include <algorithm>
#include <bit>
#include <vector>

#include <fmt/core.h>

#include "common/text.h"
#include "common/units.h"
#include "kernels/backend/patterns.h"
#include "kernels/stencil/kernels.h"

namespace preheat::kernels::check {
namespace {

using Event = internal::MeasureEvent;

constexpr std::uint64_t largest_block_bytes = 32 * mebibyte;
constexpr std::uint64_t blocks_per_allocation = 32;

/// Memory in equal blocks. Each pass writes them all before it reads any, so that reads miss the
/// caches.
class Blocks {
 public:
  Blocks(backend::Device& device, std::uint64_t bytes, const AnnounceStage& announce)
      : device_(device),
        announce_(announce),
        block_bytes_(std::min(largest_block_bytes, std::bit_floor(bytes / 64))) {
    for (auto left = bytes / block_bytes_; left > 0;) {
      announce_(Event::PREPARATION);
      const auto count = std::min(left, blocks_per_allocation);
      auto* first = static_cast<char*>(
          allocations_.emplace_back(device_.allocate(count * block_bytes_)).get());
      for (std::uint64_t block = 0; block < count; ++block) {
        blocks_.push_back(first + block * block_bytes_);
      }
      left -= count;
    }
  }

  [[nodiscard]] std::uint64_t bytes() const { return blocks_.size() * block_bytes_; }

  /// Finds two addresses that lead to the same cell.
  void test_addresses() {
    const auto count = static_cast<std::int64_t>(block_bytes_ / sizeof(float));
    const auto segment = [&](std::size_t block) {
      return backend::Segment<float>{static_cast<float*>(blocks_[block]), count,
                                     static_cast<std::int64_t>(block) * count};
    };
    for_each([&](std::size_t block) { device_.fp32().arrays.fill(segment(block)); });
    require_each([&](std::size_t block) {
      return device_.fp32().arrays.count_altered(segment(block)) == 0;
    });
  }

  /// Random bits, each flipped where `inversion` has a 1. The host works out their digest.
  void test_bits(std::uint64_t inversion) {
    announce_(Event::PREPARATION);
    const auto count = static_cast<std::int64_t>(block_bytes_ / sizeof(double));
    std::vector<std::uint64_t> words(count);
    std::uint64_t expected = 0;
    for (std::int64_t index = 0; index < count; ++index) {
      words[index] = backend::scramble(index + 1) ^ inversion;
      expected += backend::digest_term(std::bit_cast<double>(words[index]), index, 0);
    }
    for_each([&](std::size_t block) {
      device_.copy(blocks_[block], block == 0 ? words.data() : blocks_[0], block_bytes_);
    });
    require_each([&](std::size_t block) {
      const backend::Tile<double> tile{static_cast<double*>(blocks_[block]), count, count, 1, 0, 0};
      return device_.fp64().stencil.digest(tile) == expected;
    });
  }

 private:
  template <typename Visit>
  void for_each(const Visit& visit) {
    for (std::size_t block = 0; block < blocks_.size(); ++block) {
      if (block % blocks_per_allocation == 0) announce_(Event::KERNELS);
      visit(block);
    }
  }

  template <typename IsIntact>
  void require_each(const IsIntact& is_intact) {
    std::size_t damaged = 0;
    for_each([&](std::size_t block) { damaged += is_intact(block) ? 0 : 1; });
    if (damaged == 0) return;
    throw WrongAnswer(fmt::format("{} of {} blocks of {} did not keep what was written", damaged,
                                  blocks_.size(), format_bytes(block_bytes_)));
  }

  backend::Device& device_;
  const AnnounceStage& announce_;
  std::uint64_t block_bytes_;
  std::vector<backend::Memory> allocations_;
  std::vector<void*> blocks_;
};

}  // namespace

std::uint64_t test_memory(backend::Device& device, std::uint64_t bytes,
                          const AnnounceStage& announce) {
  if (bytes < 64 * kibibyte) throw std::runtime_error("too little memory is free to test it");
  Blocks blocks(device, bytes, announce);
  blocks.test_addresses();
  blocks.test_bits(0);
  blocks.test_bits(~std::uint64_t{0});
  announce(Event::PREPARATION);  // Giving so much memory back takes a while.
  return blocks.bytes();
}

}  // namespace preheat::kernels::check
