#include <algorithm>

#include "client/commands/commands.h"
#include "client/fleet/job_search.h"

namespace preheat::client {
namespace {

struct JobArguments {
  std::optional<JobQuery> query;
  Fleet fleet;
  Printer printer;
};

int show_job(const JobArguments& arguments) {
  const auto query = arguments.query ? arguments.query : surrounding_job(current_environment());
  if (!query) fail(Fault::bad_input, "ID is required outside a job; preheat jobs lists the ids");
  const auto report = find_job(*query, arguments.fleet);
  arguments.printer.print(report, render_job_report);
  std::vector unanswered(report.unanswered().begin(), report.unanswered().end());
  // Slurm runs no prolog on a node that a job never used.
  if (!report.nodes().empty()) {
    std::erase_if(unanswered,
                  [](const auto& node) { return node.kind() == v1::Unanswered::NOT_FOUND; });
  }
  return static_cast<int>(exit_status_of(unanswered));
}

}  // namespace

Command job_command() {
  const auto arguments = std::make_shared<JobArguments>();
  return {
      .name = "job",
      .help = "Show a job's cache use, delay and saving, and whether the node was at fault",
      .options = arguments->fleet.with_options(
          {{.names = "ID",
            .value_name = "ID",
            .help = "Slurm's job id, such as 123 or 123_4, or the one that `preheat run` printed. "
                    "Default: the job that this runs in",
            .set = [arguments](
                       auto text) { arguments->query = JobQuery{.id = printable(trim(text))}; }},
           arguments->printer.option()}),
      .action = [arguments] { return show_job(*arguments); }};
}

}  // namespace preheat::client
