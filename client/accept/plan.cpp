#include "client/accept/plan.h"

#include <algorithm>
#include <bit>

#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

/// All pairs of 64 nodes. In a larger set, each node meets this many others.
constexpr unsigned max_link_rounds = 63;

}  // namespace

std::vector<Acceptance::Part> parts_from(Acceptance::Part first) {
  const auto* found = std::ranges::find(required_parts, first);
  if (found == required_parts.end()) return {first};
  return {found, required_parts.end()};
}

std::string describe_part(int part) {
  switch (part) {
    case Acceptance::DEEP_CHECK: return "the deep check";
    case Acceptance::REDUCE: return "reduce";
    case Acceptance::STENCIL: return "stencil";
    case Acceptance::LINKS: return "the links";
    case Acceptance::ALLREDUCE: return "the all-reduce";
    case Acceptance::GPU_LINKS: return "the links between GPUs";
    default: return "another part";
  }
}

std::string describe_parts(const Acceptance::Gap& gap) {
  if (gap.parts_size() == std::ssize(required_parts)) return "all parts";
  std::string text;
  for (int index = 0; index < gap.parts_size(); ++index) {
    if (index > 0) text += index + 1 == gap.parts_size() ? " and " : ", ";
    text += describe_part(gap.parts(index));
  }
  return text;
}

std::uint64_t array_bytes_for(const v1::Verdict& deep_check) {
  auto bytes = gibibyte;
  for (const auto& finding : deep_check.findings()) {
    if (finding.verified_bytes() > 0) bytes = std::min(bytes, finding.verified_bytes() / 4);
  }
  return std::bit_floor(std::max(bytes, 64 * kibibyte));
}

v1::BenchRequest request_for(Acceptance::Part part, std::uint64_t array_bytes, bool on_host) {
  const auto values = array_bytes / sizeof(float);
  const auto rows = std::uint64_t{1} << (std::countr_zero(values) / 2);
  v1::BenchRequest request;
  if (part == Acceptance::REDUCE) {
    request.set_benchmark(v1::REDUCE);
    request.set_elements(values);
  } else if (part == Acceptance::STENCIL) {
    request.set_benchmark(v1::STENCIL);
    request.add_size(values / rows);
    request.add_size(rows);
  } else if (part == Acceptance::ALLREDUCE) {
    request.set_benchmark(v1::ALLREDUCE);
    if (on_host) request.set_backend(v1::CPU);
    request.set_smallest_bytes(8);
    request.set_largest_bytes(std::min(array_bytes, on_host ? 64 * mebibyte : gibibyte));
  } else {
    request.set_benchmark(v1::LINKS);
    request.set_between_gpus(part == Acceptance::GPU_LINKS);
    request.set_message_bytes(std::min(array_bytes, (request.between_gpus() ? 64 : 4) * mebibyte));
    request.set_rounds(max_link_rounds);
  }
  // Each device then has the whole size, however many the node has.
  if (is_burn_in(part)) request.set_scaling(v1::BenchRequest::WEAK);
  return request;
}

}  // namespace preheat::client
