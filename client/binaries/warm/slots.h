/// Limits the concurrent compiles, to a fixed number or by a GNU make jobserver's tokens.
#pragma once

#include <optional>
#include <string>

#include "common/file.h"

namespace preheat::client {

/// "R,W" or "fifo:PATH" from the value of MAKEFLAGS. Empty when that names no jobserver.
[[nodiscard]] std::string jobserver_in(std::string_view make_flags);

class Slots {
 public:
  /// `wanted`, or else the jobserver, or else the cores that we may use. Make it before opening
  /// anything: make may have closed the descriptors that it names, and ours would get their
  /// numbers.
  Slots(std::optional<unsigned> wanted, std::string_view make_flags);
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;
  ~Slots() { keep(0); }

  /// Whether `count` compiles may run at once. Takes tokens for that, but never waits for one.
  [[nodiscard]] bool allow(std::size_t count);
  /// Gives back the tokens that `count` compiles do not need.
  void keep(std::size_t count) noexcept;

 private:
  /// With a jobserver, the one slot that every recipe has without a token.
  std::size_t own_ = 1;
  Descriptor jobserver_;
  std::string tokens_;
};

}  // namespace preheat::client
