#include "client/binaries/warm/warm.h"

#include "client/binaries/warm/bytecode.h"
#include "client/commands/commands.h"
#include "client/output/inspection_text.h"
#include "common/error.h"

namespace preheat::client {
namespace {

struct WarmArguments {
  std::vector<fs::path> paths;
  std::optional<unsigned> workers;
  WarmOptions options{.environment = current_environment()};
  bool bytecode = false;
  Printer printer;
};

ExitStatus run(const WarmArguments& arguments) {
  Slots slots(arguments.workers, environment_variable("MAKEFLAGS"));
  if (arguments.bytecode) {
    const auto report = warm_bytecode(arguments.paths, slots, arguments.options);
    arguments.printer.print(report, render_bytecode_warming);
    return report.problems().empty() ? ExitStatus::good : ExitStatus::finding;
  }
  const auto files = scan_files(arguments.paths);
  const auto report = warm(files, slots, arguments.options);
  arguments.printer.print(report, [](const auto& all) { return describe_warming(all) + '\n'; });
  if (std::ranges::any_of(files, [](const auto& file) { return !file.error.empty(); })) {
    return ExitStatus::bad_input;
  }
  const auto failures =
      std::ranges::count(report.modules(), v1::WarmedModule::FAILED, &v1::WarmedModule::outcome);
  return failures > 0 || !report.problems().empty() ? ExitStatus::finding : ExitStatus::good;
}

}  // namespace

Command warm_command() {
  const auto arguments = std::make_shared<WarmArguments>();
  auto& options = arguments->options;
  return {.name = "warm",
          .help = "Compile binaries' PTX, or Python's bytecode, ahead of time and in parallel",
          .options = {{.names = "FILE",
                       .value_name = "PATH",
                       .help = "Programs, libraries, archives, fat binaries or directories",
                       .set = [arguments](auto text) { arguments->paths.emplace_back(text); },
                       .required = true,
                       .repeated = true},
                      flag("--bytecode", "Compile the Python sources of these environments instead",
                           arguments->bytecode),
                      {"-j,--jobs", "N", "Workers. Default: make's jobserver, or the usable cores",
                       [arguments](auto text) { arguments->workers = parse_positive(text); }},
                      {"--timeout", "DURATION", "Timeout for one module. Default: 30 min",
                       [&options](auto text) { options.module_time_limit = parse_duration(text); }},
                      flag("-q,--quiet", "Show no progress", options.quiet),
                      arguments->printer.option()},
          .action = [arguments] { return static_cast<int>(run(*arguments)); }};
}

}  // namespace preheat::client
