#include <algorithm>

#include "client/accept/acceptance_page.h"
#include "client/accept/acceptance_text.h"
#include "client/accept/burn_in.h"
#include "client/accept/network.h"
#include "client/accept/saved_result.h"
#include "client/commands/commands.h"
#include "client/fleet/interrupts.h"
#include "client/fleet/multi_node_run.h"
#include "client/report/output_file.h"
#include "common/benchmarks/definition.h"
#include "common/host_list.h"
#include "common/typed.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

struct AcceptArguments {
  Clock::duration duration = 10min;
  std::vector<std::string> references;
  Criteria criteria;
  std::string saved_file;
  bool on_host = false;
  fs::path page_file;
  fs::path json_file;
  Fleet fleet;
  MultiNodeRun multi_node;
  Printer printer;
};

std::vector<NodeRecord> records_for(const AcceptArguments& arguments) {
  if (!arguments.fleet.is_named()) fail(Fault::bad_input, "name the nodes with -w");
  std::set<std::string> references;
  for (const auto& host : arguments.references) references.insert(lower_case(host));
  if (arguments.fleet.hosts().size() + references.size() > max_burn_in_nodes) {
    fail(Fault::bad_input, "too many nodes for one run; the maximum is {}", max_burn_in_nodes);
  }
  std::vector<NodeRecord> records;
  for (const auto& host : arguments.fleet.hosts()) {
    if (!references.contains(lower_case(host))) records.emplace_back(host);
  }
  if (records.empty()) fail(Fault::bad_input, "every node is a reference, so none is under test");
  for (const auto& host : arguments.references) records.emplace_back(host, /*is_reference=*/true);
  return records;
}

std::string slurm_name_of(const NodeRecord& record) {
  return lower_case(without_port(record.name()));
}

/// A new node's daemon cannot know that a GPU is missing until a hook has told it the GRES.
void count_gpus_against_slurm(std::span<NodeRecord> records) {
  try {
    auto known = list_slurm_nodes(after(30s));
    for (auto& record : records) record.add_gres_count(known[slurm_name_of(record)].gpus);
  } catch (const Error& error) {
    print_notice(fmt::format("{}; the GPUs are not counted against Slurm's GRES", error.what()));
  }
}

void leave_out_unschedulable(std::span<NodeRecord> records, bool has_reservation) {
  std::map<std::string, NodeState> states;
  try {
    for (const auto& node : parse_node_states(ask_slurm(node_state_query(), after(30s)))) {
      states[lower_case(node.name)] = node;
    }
  } catch (const Error& error) {
    for (auto& record : records) {
      record.skip_from(Acceptance::LINKS, error.what(), "repair Slurm, or give --launcher mpirun");
    }
  }
  for (auto& record : records) {
    skip_unless_schedulable(record, states[slurm_name_of(record)], has_reservation);
  }
}

/// Better now than after hours of burn-in.
void warn_of_skipped_parts(std::vector<NodeRecord> trial, const MultiNodeRun& launcher) {
  if (launcher.uses_slurm()) leave_out_unschedulable(trial, launcher.has_reservation());
  for (const auto& line : foresee_gaps(trial)) print_notice(line);
}

void run_network_parts(std::span<NodeRecord> records, AcceptArguments& arguments) {
  auto& launcher = arguments.multi_node;
  if (launcher.uses_slurm() && !was_told_to_stop()) {
    launcher.limit_wait(5min);
    if (const auto& partitions = arguments.fleet.partitions(); !partitions.empty()) {
      launcher.add_slurm_option("--partition=" + join(partitions, ","));
    }
    leave_out_unschedulable(records, launcher.has_reservation());
  }
  const auto run = [&](const auto& hosts, const v1::BenchRequest& request, unsigned gpus) {
    launcher.set_hosts(hosts);
    // srun counts the GPUs in the GRES by itself.
    const bool counts_gpus = !launcher.uses_slurm() && definition_of(request).wants_gpus(request);
    return launcher.run(request, counts_gpus ? gpus : 0);
  };
  test_network(records, arguments.criteria,
               {.run = run,
                .progress = print_notice,
                .is_interrupted = was_told_to_stop,
                .on_host = arguments.on_host});
}

/// The files come first, since the terminal may be gone. Hours of work are not lost to a full disk.
int deliver(const Acceptance& acceptance, const AcceptArguments& arguments) {
  std::vector<std::string> problems;
  const auto write = [&](const fs::path& file, const auto& render) {
    try {
      if (!file.empty()) write_output(file, render(acceptance));
    } catch (const Error& error) {
      problems.emplace_back(error.what());
    }
  };
  write(arguments.json_file, [](const auto& result) { return to_json(result); });
  write(arguments.page_file, render_acceptance_page);
  arguments.printer.print(acceptance, render_acceptance);
  for (const auto& problem : problems) print_notice(problem);
  const auto status = exit_status_of(acceptance);
  const bool only_files_failed = status == ExitStatus::good && !problems.empty();
  return static_cast<int>(only_files_failed ? ExitStatus::could_not_tell : status);
}

int accept_nodes(AcceptArguments& arguments) {
  auto records = records_for(arguments);
  for (const auto& file : {arguments.page_file, arguments.json_file}) {
    if (!file.empty()) require_writable(file);
  }
  if (!arguments.page_file.empty() &&
      fs::weakly_canonical(fs::absolute(arguments.page_file)) ==
          fs::weakly_canonical(fs::current_path() / arguments.json_file)) {
    fail(Fault::bad_input, "-o and --save name the same file");
  }
  arguments.multi_node.require_fitting_options();
  const auto& criteria = arguments.criteria;
  const auto started_at = timestamp_now();
  block_interrupts();  // Before the first thread, which would otherwise take the signal.

  read_statuses(records, arguments.fleet);
  require_usable_basis(records, criteria);
  if (slurm_is_installed()) count_gpus_against_slurm(records);
  warn_of_skipped_parts(records, arguments.multi_node);
  burn_in(records, arguments.fleet, arguments.duration, criteria);
  run_network_parts(records, arguments);

  auto acceptance = conclude(records, criteria);
  *acceptance.mutable_started_at() = started_at;
  *acceptance.mutable_finished_at() = timestamp_now();
  acceptance.set_duration_seconds(Seconds(arguments.duration).count());
  acceptance.set_interrupted(was_told_to_stop());
  acceptance.set_saved_result(printable(arguments.saved_file));
  if (criteria.saved) *acceptance.mutable_saved_result_at() = criteria.saved->finished_at();
  return deliver(acceptance, arguments);
}

std::vector<Command::Option> own_accept_options(AcceptArguments& arguments) {
  const auto set_duration = [&](std::string_view text) {
    arguments.duration = parse_duration(with_time_unit(text));
    if (arguments.duration > 30 * 24h) fail(Fault::bad_input, "\"{}\" is more than 30d", text);
  };
  const auto add_references = [&](std::string_view text) {
    const auto more = join(expand_hosts(text), ",");
    arguments.references = expand_hosts(join(arguments.references, ",") + " " + more);
  };
  const auto read_saved = [&](std::string_view text) {
    arguments.saved_file = text;
    arguments.criteria.saved = read_saved_result(text);
  };
  return {{"--duration", "DURATION", "How long to burn in; 0 is one round. Default: 10min",
           set_duration},
          {.names = "--reference",
           .value_name = "HOSTS",
           .help = "Hold the nodes against these good, idle ones, instead of each other",
           .set = add_references,
           .repeated = true},
          {"--against", "FILE.json", "Hold the nodes against a saved result", read_saved},
          {"--tolerance", "PERCENT", "How far a steady rate may fall short. Default: 10%",
           [&](auto text) { arguments.criteria.tolerance = parse_percentage(text); }},
          flag("--host-buffers", "Test the network from the hosts' memory only, not the GPUs'",
               arguments.on_host),
          output_file_option("-o,--output", "FILE.html", "Write the result as a page",
                             arguments.page_file),
          output_file_option("--save", "FILE.json", "Write the result as JSON, for --against",
                             arguments.json_file),
          arguments.printer.option()};
}

std::vector<Command::Option> accept_options(AcceptArguments& arguments) {
  auto options = arguments.fleet.with_options(own_accept_options(arguments));
  // The launcher has options that select nodes too, but the fleet's do that here.
  for (auto& option : arguments.multi_node.with_options({})) {
    if (std::ranges::count(options, option.names, &Command::Option::names) > 0) continue;
    if (option.names == "--wait") option.help = "How long to wait for the nodes. Default: 5min";
    options.push_back(std::move(option));
  }
  // All nodes burn in at once.
  std::erase_if(options, [](const auto& option) { return option.names == "--fanout"; });
  return options;
}

}  // namespace

Command accept_command() {
  const auto arguments = std::make_shared<AcceptArguments>();
  return {.name = "accept",
          .help = "Burn nodes in, test the network among them, and accept or reject each",
          .options = accept_options(*arguments),
          .action = [arguments] { return accept_nodes(*arguments); }};
}

}  // namespace preheat::client
