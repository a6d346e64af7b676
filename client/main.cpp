// preheat: the client, for operators, Slurm's hooks and users.
#include "client/commands/commands.h"
#include "common/error.h"

int main(int count, char** arguments) {
  return preheat::run_program("preheat", [&] {
    const preheat::Command program{
        .name = "preheat",
        .help = "Warm JIT caches and verified benchmarks for GPU nodes",
        .subcommands = {
            preheat::client::status_command(),        preheat::client::check_command(),
            preheat::client::health_command(),        preheat::client::bench_command(),
            preheat::client::scaling_command(),       preheat::client::accept_command(),
            preheat::client::record_result_command(), preheat::client::history_command(),
            preheat::client::report_command(),        preheat::client::run_command(),
            preheat::client::inspect_command(),       preheat::client::warm_command(),
            preheat::client::job_command(),           preheat::client::jobs_command(),
            preheat::client::cache_command(),         preheat::client::disable_command(),
            preheat::client::enable_command(),        preheat::client::doctor_command(),
            preheat::client::doctor_child_command(),  preheat::client::hook_command(),
        }};
    return preheat::run_command_line(program, count, arguments);
  });
}
