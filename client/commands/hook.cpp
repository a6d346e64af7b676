#include "client/commands/commands.h"
#include "client/hooks/hooks.h"
#include "client/hooks/job_end.h"
#include "client/hooks/task_prolog.h"

namespace preheat::client {

Command hook_command() {
  const auto wants_summary = std::make_shared<bool>();
  return {
      .name = "hook",
      .help = "Slurm's hooks; see the scripts in /etc/preheat/slurm",
      .subcommands = {
          {.name = "prolog",
           .help = "Prepare a job's caches and check its GPUs",
           .action = run_prolog},
          {.name = "task-prolog", .help = "Print a task's variables", .action = run_task_prolog},
          {.name = "job-end",
           .help = "For the SPANK plugin: print a line if the node was at fault",
           .options = {flag("--summary", "Otherwise print the job's use of its caches",
                            *wants_summary)},
           .action = [wants_summary] { return run_job_end(*wants_summary); }},
          {.name = "epilog", .help = "Record a job's end", .action = run_epilog},
          {.name = "health",
           .help = "Check idle GPUs, and drain or resume the node",
           .action = run_health_check}}};
}

}  // namespace preheat::client
