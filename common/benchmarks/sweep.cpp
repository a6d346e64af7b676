#include "common/benchmarks/sweep.h"

#include "common/benchmarks/options.h"
#include "common/benchmarks/request.h"
#include "common/units.h"

namespace preheat {

constexpr std::chrono::seconds longest_timeout = std::chrono::hours(24);

Command::Option sizes_option(v1::BenchRequest& request, std::string help) {
  return {"--sizes", "FIRST:LAST", std::move(help), [&](std::string_view text) {
            const auto ends = split(text, ":");
            if (ends.size() > 2 || std::ssize(ends) != std::ranges::count(text, ':') + 1) {
              fail(Fault::bad_input, "\"{}\" is not a size or a range, such as 8:1G", text);
            }
            request.set_smallest_bytes(parse_bytes(ends.front()));
            request.set_largest_bytes(parse_bytes(ends.back()));
            if (request.smallest_bytes() == 0) fail(Fault::bad_input, "a message cannot be empty");
          }};
}

Command::Option library_option(v1::BenchRequest& request) {
  return {"--library", "mpi|nccl", "Default: NCCL, or RCCL on AMD GPUs, where it loads",
          [&](std::string_view text) {
            const auto name = lower_case(trim(text));
            if (name != "mpi" && name != "nccl" && name != "rccl") {
              fail(Fault::bad_input, "\"{}\" is not one of mpi, nccl", text);
            }
            request.set_library(name == "mpi" ? v1::BenchRequest::MPI : v1::BenchRequest::NCCL);
          }};
}

Command::Option timeout_option(v1::BenchRequest& request) {
  return {"--timeout", "DURATION", "A step that takes this long is a hang. Default: 2min",
          [&](std::string_view text) {
            const auto timeout = parse_duration(text);
            if (timeout < std::chrono::seconds(1) || timeout > longest_timeout) {
              fail(Fault::bad_input, "\"{}\" is not from 1s to 24h", text);
            }
            request.set_timeout_seconds(static_cast<std::uint32_t>(
                std::chrono::ceil<std::chrono::seconds>(timeout).count()));
          }};
}

void validate_sweep(const v1::BenchRequest& request, std::uint64_t unit_bytes,
                    std::uint64_t max_bytes) {
  const auto smallest = request.smallest_bytes();
  const auto largest = request.largest_bytes();
  if ((smallest == 0) != (largest == 0)) {
    fail(Fault::bad_input, "sizes: give both smallest_bytes and largest_bytes, or neither");
  }
  if (smallest > largest) {
    fail(Fault::bad_input, "sizes: {} is more than {}; give the smaller one first",
         format_bytes(smallest), format_bytes(largest));
  }
  if (largest > max_bytes) {
    fail(Fault::bad_input, "sizes: {} is too large; the maximum is {}", format_bytes(largest),
         format_bytes(max_bytes));
  }
  if (smallest % unit_bytes != 0) {
    fail(Fault::bad_input, "sizes: {} is not a multiple of {} bytes", smallest, unit_bytes);
  }
  require_at_most("timeout_seconds", request.timeout_seconds(), longest_timeout.count());
  if (request.library() == v1::BenchRequest::NCCL && request.backend() == v1::CPU) {
    fail(Fault::bad_input, "library: nccl runs on GPUs, and the back end is cpu");
  }
}

v1::BenchRequest without_sweep(v1::BenchRequest request) {
  request.clear_smallest_bytes();
  request.clear_largest_bytes();
  request.clear_library();
  request.clear_timeout_seconds();
  return request;
}

std::vector<std::uint64_t> sizes_of(const v1::BenchRequest& request) {
  std::vector<std::uint64_t> sizes;
  for (auto bytes = request.smallest_bytes(); bytes > 0 && bytes <= request.largest_bytes();
       bytes *= 2) {
    sizes.push_back(bytes);
  }
  return sizes;
}

std::chrono::seconds timeout_of(const v1::BenchRequest& request) {
  return std::chrono::seconds(request.timeout_seconds() > 0 ? request.timeout_seconds() : 120);
}

std::string describe_sizes(const v1::BenchRequest& request) {
  const auto sizes = sizes_of(request);
  if (sizes.empty()) return "";
  const auto last = format_bytes(sizes.back());
  return sizes.size() == 1 ? last : format_bytes(sizes.front()) + " to " + last;
}

void add_communication(Table& table, const v1::BenchResult& result) {
  if (!result.has_communication()) return;
  const auto& used = result.communication();
  table.add(
      {"library", fmt::format("{} {}, {}", used.library(), used.version(),
                              used.buffers() == "staged" ? "device buffers staged through the host"
                                                         : used.buffers() + " buffers")});
  if (!used.transport().empty()) table.add({"transport", used.transport()});
  const std::vector<std::string> settings(used.settings().begin(), used.settings().end());
  if (!settings.empty()) table.add({"settings", join(settings, " ")});
}

}  // namespace preheat
