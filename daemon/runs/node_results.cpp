#include "daemon/runs/node_results.h"

#include <algorithm>
#include <cmath>

#include "common/benchmarks/request.h"
#include "common/error.h"
#include "common/messages.h"
#include "common/units.h"

namespace preheat::daemon::runs {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr std::size_t max_result_bytes = 64 * kibibyte;
constexpr std::size_t max_text_length = 1000;

void validate_fields(const Message& message);

/// `index` is -1 for a field that is not repeated.
void validate_value(const Message& message, const FieldDescriptor* field, int index) {
  const auto& reader = *message.GetReflection();
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    validate_fields(index < 0 ? reader.GetMessage(message, field)
                              : reader.GetRepeatedMessage(message, field, index));
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
    const double number = index < 0 ? reader.GetDouble(message, field)
                                    : reader.GetRepeatedDouble(message, field, index);
    const bool is_signed = field->name() == "value";  // A reduction's answer.
    if (!std::isfinite(number) || (number < 0 && !is_signed)) {
      fail(Fault::bad_input, "{}: {} is not a valid measurement", field->name(), number);
    }
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    const auto text = index < 0 ? reader.GetString(message, field)
                                : reader.GetRepeatedString(message, field, index);
    if (printable(text, max_text_length) != text) {
      fail(Fault::bad_input, "{}: the text is too long or not printable", field->name());
    }
  }
}

/// By reflection, so that a field which is added later is covered too.
void validate_fields(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const auto* field : fields) {
    const int end = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 0;
    for (int index = field->is_repeated() ? 0 : -1; index < end; ++index) {
      validate_value(message, field, index);
    }
  }
}

}  // namespace

void validate_node_result(const v1::BenchResult& result) {
  if (result.ByteSizeLong() > max_result_bytes) {
    fail(Fault::bad_input, "the result is too large; the maximum is {}",
         format_bytes(max_result_bytes));
  }
  validate(result.request());
  validate_fields(result);
  if (result.ranks() == 0) fail(Fault::bad_input, "ranks: a result has at least one");
  if (!result.verified() && (result.has_seconds() || result.has_throughput_bytes_per_second())) {
    fail(Fault::bad_input, "a result that is not verified has no time and no rate");
  }
}

void UserResultLimits::admit(uid_t uid, Clock::time_point now) {
  if (!each_.has_token(uid, now))
    fail(Fault::busy, "a user may record {} results a minute", per_user);
  constexpr uid_t everyone = 0;
  if (!all_.allows(everyone, now))
    fail(Fault::busy, "users may record {} results a minute", all_users);
  std::ignore = each_.allows(uid, now);
}

NodeResults::NodeResults(State& state, BenchMetrics& metrics) : state_(state), metrics_(metrics) {
  for (const auto& result : state_.latest_user_results()) metrics_.show(result);
}

void NodeResults::record(v1::BenchResult result, uid_t uid, bool is_operator) {
  if (!is_operator) limits_.lock()->admit(uid, Clock::now());
  result.DiscardUnknownFields();
  validate_node_result(result);
  *result.mutable_finished_at() = timestamp_now();
  result.mutable_share()->set_uid(uid);
  result.mutable_share()->set_by_user(!is_operator);
  metrics_.show(result);
  if (is_operator) {
    metrics_.count_run(result.request().benchmark(),
                       result.verified() ? "verified" : "wrong_answer");
  }
  if (!(is_operator ? state_.add_result(result) : state_.add_user_result(result))) {
    fail(Fault::unavailable, "the result could not be stored");
  }
}

}  // namespace preheat::daemon::runs
