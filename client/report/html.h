/// Markup that is safe by its type: text can only get into it by being escaped.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <fmt/core.h>

namespace preheat::client {

/// Good between tags and in an attribute in either kind of quotes, in HTML and in SVG.
[[nodiscard]] std::string escape(std::string_view text);

class Html {
  template <typename Value>
  using Inserted = std::conditional_t<std::is_arithmetic_v<Value>, Value, std::string>;

 public:
  Html() = default;

  /// The pattern is markup, and must be a constant. Of the values, all but other Html are text.
  template <typename... Values>
  explicit Html(fmt::format_string<Inserted<Values>...> pattern, const Values&... values)
      : markup_(fmt::format(pattern, inserted(values)...)) {}

  template <typename... Values>
  void add(fmt::format_string<Inserted<Values>...> pattern, const Values&... values) {
    markup_ += fmt::format(pattern, inserted(values)...);
  }

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }

  [[nodiscard]] bool empty() const { return markup_.empty(); }
  [[nodiscard]] const std::string& markup() const { return markup_; }

 private:
  template <typename Value>
  static Inserted<Value> inserted(const Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      return value;
    } else if constexpr (std::is_same_v<Value, Html>) {
      return value.markup_;
    } else {
      return escape(value);
    }
  }

  std::string markup_;
};

}  // namespace preheat::client
