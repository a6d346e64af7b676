/// The exception that preheat's programs throw, and the exit status that it becomes.
#pragma once

#include <cerrno>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace preheat {

enum class ExitStatus { good = 0, finding = 1, bad_input = 2, could_not_tell = 3 };

enum class Fault {
  bad_input,    ///< The caller can fix it by changing the request.
  denied,       ///< The caller may not ask this.
  not_found,    ///< The caller named something that is not there.
  busy,         ///< The same request may work later.
  unavailable,  ///< Something that we depend on failed.
};

/// The message names the thing, the cause and, where there is one, the fix.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <typename... Arguments>
[[noreturn]] void fail(Fault fault, fmt::format_string<Arguments...> format,
                       Arguments&&... arguments) {
  throw Error(fault, fmt::format(format, std::forward<Arguments>(arguments)...));
}

[[nodiscard]] std::string describe_errno(int number);

/// Reports the system call that has just failed: the message, then errno's description.
template <typename... Arguments>
[[noreturn]] void fail_errno(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const int number = errno;
  fail(Fault::unavailable, "{}: {}", fmt::format(format, std::forward<Arguments>(arguments)...),
       describe_errno(number));
}

[[nodiscard]] ExitStatus exit_status_of(const std::exception& error);

/// Runs a program's body. An exception becomes one line on stderr and an exit status.
[[nodiscard]] int run_program(std::string_view name, const std::function<int()>& body) noexcept;

}  // namespace preheat
