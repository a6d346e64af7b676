#include "client/binaries/warm/warm.h"
#include "client/commands/commands.h"
#include "client/launch/foreground.h"
#include "client/output/job_text.h"

namespace preheat::client {
namespace {

struct RunArguments {
  std::vector<std::string> command;
  /// The options are variables, so that a batch job can set them too.
  Environment environment = current_environment();
  bool warm = false;
  bool quiet = false;
};

void print_summary(const v1::Job& job) {
  auto lines = describe_job(job);
  lines.back() = fmt::format("job {}: {}", job.id(), lines.back());
  for (const auto& line : lines) print_notice(line);
}

int run_job(const RunArguments& arguments) {
  Foreground foreground;
  JobWatcher::Plan plan{.command = arguments.command, .environment = arguments.environment};
  if (arguments.warm) {
    plan.before_start = [&] {
      warm_before_running(arguments.command.front(), arguments.environment, arguments.quiet);
    };
  }
  if (!arguments.quiet) plan.after_end = print_summary;
  JobWatcher job(plan);
  const auto ending = foreground.run(arguments.command, job);
  job.finish();
  return Foreground::pass_on(ending);
}

}  // namespace

Command run_command() {
  const auto arguments = std::make_shared<RunArguments>();
  const auto tools = [arguments](const char* option, const char* variable, const char* help) {
    const auto append = [arguments, variable](std::string_view text) {
      auto& list = arguments->environment[variable];
      list += fmt::format("{}{}", list.empty() ? "" : ",", text);
    };
    return Command::Option{
        .names = option, .value_name = "TOOLS", .help = help, .set = append, .repeated = true};
  };
  return {
      .name = "run",
      .help = "Run a command with managed JIT caches, with or without Slurm",
      .options = {tools("--with", "PREHEAT_WITH", "Also these opt-in tools, such as jax"),
                  tools("--without", "PREHEAT_WITHOUT", "Leave these tools alone"),
                  {"--multi-node", "",
                   "The job has ranks on other nodes, and no launcher's variables say so",
                   [arguments](auto) { arguments->environment["PREHEAT_MULTI_NODE"] = "1"; }},
                  flag("--warm", "First compile the command's PTX in parallel", arguments->warm),
                  flag("-q,--quiet", "Print no summary at the end", arguments->quiet)},
      .action = [arguments] { return run_job(*arguments); },
      .remainder = &arguments->command};
}

}  // namespace preheat::client
