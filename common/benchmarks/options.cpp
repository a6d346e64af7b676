#include "common/benchmarks/options.h"

#include "common/benchmarks/definition.h"
#include "common/benchmarks/request.h"
#include "common/units.h"

namespace preheat {

std::vector<Command> benchmark_commands(v1::BenchRequest& request,
                                        const std::function<int()>& run) {
  std::vector<Command> commands;
  for (const auto benchmark : all_benchmarks) {
    const auto& definition = definition_of(benchmark);
    commands.push_back({.name = name_of(benchmark),
                        .help = definition.help(),
                        .options = definition.options(request),
                        .action = [&request, benchmark, run] {
                          request.set_benchmark(benchmark);
                          validate(request);
                          return run();
                        }});
  }
  return commands;
}

Command::Option samples_option(v1::BenchRequest& request, std::string help) {
  return {"--samples", "N", std::move(help),
          [&](auto text) { request.set_samples(parse_positive(text)); }};
}

Command::Option memory_limit_option(v1::BenchRequest& request) {
  return {"--memory-limit", "SIZE", "Maximum memory to allocate on each device, such as 8G",
          [&](std::string_view text) {
            request.set_memory_limit_bytes(parse_bytes(text));
            if (request.memory_limit_bytes() == 0)
              fail(Fault::bad_input, "nothing fits in 0 bytes");
          }};
}

std::vector<Command::Option> with_device_options(v1::BenchRequest& request,
                                                 std::vector<Command::Option> options) {
  options.push_back(enum_option<v1::Precision>("--precision", "Default: fp32", {v1::FP32, v1::FP64},
                                               [&](auto value) { request.set_precision(value); }));
  options.push_back(enum_option<v1::Backend>("--backend", "Default: a GPU if there is one",
                                             {v1::CPU, v1::CUDA, v1::HIP},
                                             [&](auto value) { request.set_backend(value); }));
  options.push_back(samples_option(request, "Timed repetitions"));
  options.push_back({"--threads", "N",
                     "CPU threads in each rank. Default: the ranks divide the cores",
                     [&](auto text) { request.set_threads(parse_positive(text)); }});
  return options;
}

std::vector<Command::Option> with_workload_options(v1::BenchRequest& request,
                                                   std::vector<Command::Option> options) {
  using Request = v1::BenchRequest;
  options.push_back(enum_option<Request::Scaling>(
      "--scaling", "strong (the default): the ranks divide the size. weak: each has it",
      {Request::STRONG, Request::WEAK}, [&](auto value) { request.set_scaling(value); }));
  options.push_back(memory_limit_option(request));
  options.push_back(enum_option<Request::Fallback>(
      "--fallback", "Stream what does not fit in the GPU from the host's memory", {Request::HOST},
      [&](auto value) { request.set_fallback(value); }));
  return with_device_options(request, std::move(options));
}

}  // namespace preheat
