#include "common/benchmarks/options.h"

#include "common/benchmarks/request.h"
#include "common/benchmarks/startup.h"
#include "common/error.h"
#include "common/messages.h"
#include "common/units.h"

namespace preheat {
namespace {

template <typename Enum>
Command::Option choice(std::string name, std::string help, const std::vector<Enum>& values,
                       const std::function<void(Enum)>& set) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Enum value : values) names.push_back(name_of(value));
  return {std::move(name), join(names, "|"), std::move(help), [=](std::string_view text) {
            const auto found = std::ranges::find(names, lower_case(trim(text)));
            if (found == names.end()) {
              fail(Fault::bad_input, "\"{}\" is not one of {}", text, join(names, ", "));
            }
            set(values[found - names.begin()]);
          }};
}

void set_size(v1::BenchRequest& request, std::string_view text) {
  const auto typed = lower_case(text);
  const auto extents = split(typed, "x");
  if (extents.size() < 2 || extents.size() > 3 ||
      std::ranges::count(typed, 'x') + 1 != std::ssize(extents)) {
    fail(Fault::bad_input, "\"{}\" is not a grid; write it like 1021x509 or 1021x509x67", text);
  }
  for (const auto extent : extents) request.add_size(parse_positive<std::uint64_t>(extent));
}

Command links_command(v1::BenchRequest& request, const std::function<int()>& run) {
  const auto set_message_size = [&](std::string_view text) {
    request.set_message_bytes(parse_bytes(text));
    if (request.message_bytes() == 0) fail(Fault::bad_input, "a message cannot be empty");
  };
  return {
      .name = name_of(v1::LINKS),
      .help = "Latency and bandwidth between all pairs of nodes, naming a slow node or link",
      .options = {{"--quick", "", "Only 3 rounds: enough to find a slow node, not every slow link",
                   [&](auto) { request.set_rounds(3); }},
                  {"--rounds", "N", "Only this many rounds of disjoint pairs",
                   [&](auto text) { request.set_rounds(parse_positive(text)); }},
                  {"--message-size", "SIZE", "Default: 4M", set_message_size},
                  {"--samples", "N", "Timed messages in each direction. Default: 10",
                   [&](auto text) { request.set_samples(parse_positive(text)); }}},
      .action = [&request, run] {
        request.set_benchmark(v1::LINKS);
        validate(request);
        return run();
      }};
}

void set_fusion(v1::BenchRequest& request, std::string_view text) {
  if (lower_case(trim(text)) == "auto") return request.set_tune_fusion(true);
  request.set_fused_sweeps(parse_positive(text));
}

void set_memory_limit(v1::BenchRequest& request, std::string_view text) {
  request.set_memory_limit_bytes(parse_bytes(text));
  if (request.memory_limit_bytes() == 0) fail(Fault::bad_input, "nothing fits in 0 bytes");
}

using Request = v1::BenchRequest;

Command::Option memory_limit_option(Request& request) {
  return {"--memory-limit", "SIZE", "The most to allocate on each device, such as 8G",
          [&](auto text) { set_memory_limit(request, text); }};
}

/// With those that say how large the problem is, and where it goes.
std::vector<Command::Option> with_size_options(Request& request,
                                               std::vector<Command::Option> options) {
  options.push_back(choice<Request::Scaling>(
      "--scaling", "Whether the size is that of all ranks (the default) or of each",
      {Request::STRONG, Request::WEAK}, [&](auto value) { request.set_scaling(value); }));
  options.push_back(memory_limit_option(request));
  options.push_back(choice<Request::Fallback>(
      "--fallback", "Stream what does not fit in the GPU from the host's memory", {Request::HOST},
      [&](auto value) { request.set_fallback(value); }));
  return options;
}

std::vector<Command::Option> reduce_options(Request& request) {
  return with_size_options(
      request,
      {{"--elements", "N", "The array's length, such as 1000000, 1e6 or 2^28",
        [&](auto text) { request.set_elements(parse_positive<std::uint64_t>(text)); }},
       choice<Request::Operation>("--op", "Default: sum",
                                  {Request::SUM, Request::MIN, Request::MAX, Request::DOT},
                                  [&](auto value) { request.set_operation(value); }),
       {"--reproducible", "", "Sum values of mixed signs and sizes exactly, and round once",
        [&](auto) { request.set_reproducible(true); }}});
}

std::vector<Command::Option> stencil_options(Request& request) {
  return with_size_options(
      request, {{"--size", "WxH[xD]", "The grid's cells, such as 16384x16384 or 768x768x768",
                 [&](auto text) { set_size(request, text); }},
                {"--steps", "N", "Sweeps in each sample",
                 [&](auto text) { request.set_steps(parse_positive(text)); }},
                {"--fuse", "N|auto",
                 "2-D: sweeps in one pass through memory: 1 (the default), 2, 4, 8 or 12",
                 [&](auto text) { set_fusion(request, text); }},
                {"--norm", "", "Compute the residual norm within the sweep",
                 [&](auto) { request.set_norm(true); }},
                choice<Request::Launch>("--launch", "Default: whichever is faster",
                                        {Request::STREAM, Request::GRAPH},
                                        [&](auto value) { request.set_launch(value); }),
                {"--pinned-halos", "", "Never give MPI a GPU's pointers",
                 [&](auto) { request.set_pinned_halos(true); }}});
}

}  // namespace

std::vector<Command> benchmark_commands(v1::BenchRequest& request,
                                        const std::function<int()>& run) {
  const auto command = [&](v1::Benchmark benchmark, std::string help,
                           std::vector<Command::Option> options) {
    options.push_back(choice<v1::Precision>("--precision", "Default: fp32", {v1::FP32, v1::FP64},
                                            [&](auto value) { request.set_precision(value); }));
    options.push_back(choice<v1::Backend>("--backend", "Default: a GPU if there is one",
                                          {v1::CPU, v1::CUDA, v1::HIP},
                                          [&](auto value) { request.set_backend(value); }));
    options.push_back({"--samples", "N", "Timed repetitions",
                       [&](auto text) { request.set_samples(parse_positive(text)); }});
    options.push_back({"--threads", "N", "CPU threads in each rank. Default: its share of cores",
                       [&](auto text) { request.set_threads(parse_positive(text)); }});
    return Command{.name = name_of(benchmark),
                   .help = std::move(help),
                   .options = std::move(options),
                   .action = [&request, benchmark, run] {
                     request.set_benchmark(benchmark);
                     validate(request);
                     return run();
                   }};
  };
  return {
      command(v1::REDUCE, "Fold an array that is spread over the ranks", reduce_options(request)),
      command(v1::STENCIL, "Jacobi sweeps over a grid, with halo exchange between the ranks",
              stencil_options(request)),
      command(v1::ROOFLINE, "Each device's memory, arithmetic, transfer and launch ceilings",
              {memory_limit_option(request)}),
      startup_command(request, run), links_command(request, run)};
}

}  // namespace preheat
