#include "common/messages.h"

#include <array>
#include <ctime>

#include <google/protobuf/stubs/common.h>
#include <google/protobuf/util/json_util.h>

#include "common/error.h"

namespace preheat {

std::string to_json(const google::protobuf::Message& message, JsonLayout layout) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = layout == JsonLayout::indented;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) {
    fail(Fault::unavailable, "cannot print {}: {}", message.GetTypeName(), status.ToString());
  }
  if (!json.ends_with('\n')) json += '\n';
  return json;
}

bool from_json(std::string_view json, google::protobuf::Message& message) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  return google::protobuf::util::JsonStringToMessage(std::string(json), &message, options).ok();
}

google::protobuf::Timestamp timestamp_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  google::protobuf::Timestamp timestamp;
  timestamp.set_seconds(now.tv_sec);
  timestamp.set_nanos(static_cast<int>(now.tv_nsec));
  return timestamp;
}

double unix_seconds(const google::protobuf::Timestamp& timestamp) {
  return static_cast<double>(timestamp.seconds()) + timestamp.nanos() * 1e-9;
}

std::string format_time(const google::protobuf::Timestamp& timestamp) {
  const std::time_t seconds = timestamp.seconds();
  std::tm parts{};
  std::array<char, 32> text{};
  if (localtime_r(&seconds, &parts) == nullptr) return "?";
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts)};
}

}  // namespace preheat
