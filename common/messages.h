/// Protobuf messages as JSON, and their enums and time stamps as C++ values.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include <google/protobuf/message.h>
#include <google/protobuf/timestamp.pb.h>

#include "common/text.h"

namespace preheat {

enum class JsonLayout { indented, one_line };

/// With proto field names, and with zeros and empty lists spelled out. Ends in a newline.
[[nodiscard]] std::string to_json(const google::protobuf::Message& message,
                                  JsonLayout layout = JsonLayout::indented);
/// False when `json` is not such a message. Unknown fields are ignored.
[[nodiscard]] bool from_json(std::string_view json, google::protobuf::Message& message);

/// An enum value as flags and labels spell it: "cuda" for CUDA.
template <typename Enum>
[[nodiscard]] std::string name_of(Enum value) {
  const auto* known = google::protobuf::GetEnumDescriptor<Enum>()->FindValueByNumber(value);
  return known == nullptr ? std::to_string(value) : lower_case(known->name());
}

[[nodiscard]] google::protobuf::Timestamp timestamp_now();
[[nodiscard]] double unix_seconds(const google::protobuf::Timestamp& timestamp);
/// "2026-03-01 14:05:09", in the local time zone.
[[nodiscard]] std::string format_time(const google::protobuf::Timestamp& timestamp);

}  // namespace preheat
