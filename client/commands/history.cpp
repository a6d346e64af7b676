#include "common/benchmarks/history.h"

#include "client/commands/commands.h"
#include "client/fleet/report.h"
#include "client/report/history_digest.h"
#include "client/report/trends.h"
#include "common/benchmarks/definition.h"
#include "common/benchmarks/summary.h"
#include "common/checks/summary.h"
#include "common/table.h"
#include "common/units.h"
#include "common/users.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

struct HistoryArguments {
  v1::ListHistoryRequest request;
  Fleet fleet;
  Printer printer;
};

v1::Benchmark parse_benchmark(std::string_view text) {
  std::vector<std::string> names;
  for (const auto benchmark : all_benchmarks) {
    names.push_back(name_of(benchmark));
    if (names.back() == lower_case(trim(text))) return benchmark;
  }
  fail(Fault::bad_input, "\"{}\" is not one of {}", text, join(names, ", "));
}

std::string describe_source(const v1::Share& share) {
  const auto who = share.by_user() ? "user " + user_name(share.uid()) : "operator";
  return share.nodes() > 1 ? fmt::format("{}, 1 of {} nodes", who, share.nodes()) : who;
}

std::string render_results(const v1::ListHistoryResponse& history) {
  Table table({"FINISHED", "BENCHMARK", "PROBLEM", "BACKEND", "RANKS", "THROUGHPUT", "OF PEAK",
               "ANSWER", "SOURCE"});
  for (const auto& result : history.results()) {
    const auto& request = result.request();
    table.add({format_time(result.finished_at()), name_of(request.benchmark()),
               definition_of(request).uses_device()
                   ? fmt::format("{}, {}", describe_problem(request), name_of(request.precision()))
                   : describe_problem(request),
               name_of(request.backend()), std::to_string(result.ranks()),
               result.has_throughput_bytes_per_second()
                   ? format_rate(result.throughput_bytes_per_second(), "B/s")
                   : "-",
               result.has_fraction_of_peak()
                   ? fmt::format("{:.0f}%", 100 * result.fraction_of_peak())
                   : "-",
               result.verified() ? "verified" : "WRONG", describe_source(result.share())});
  }
  return table.render();
}

std::string render_verdicts(const v1::ListHistoryResponse& history) {
  Table table({"FINISHED", "CHECK", "TOOK", "OUTCOME", "DETAIL"});
  for (const auto& verdict : history.verdicts()) {
    const auto kind = verdict.deep() ? "deep" : "quick";
    table.add({format_time(verdict.finished_at()),
               verdict.job_id().empty() ? kind : "job " + verdict.job_id(),
               format_duration(Seconds(verdict.seconds())), describe_outcome(verdict.outcome()),
               headline(verdict)});
  }
  return table.render();
}

std::string render_history(const v1::ListHistoryResponse& history) {
  std::vector<std::string> tables;
  if (!history.results().empty()) tables.push_back(render_results(history));
  if (!history.verdicts().empty()) tables.push_back(render_verdicts(history));
  if (!history.period().trends().empty()) tables.push_back(render_trends(history));
  if (!tables.empty()) return join(tables, "\n");
  return history.has_period() ? "No results in that time.\n"
                              : "No results yet; preheat bench makes one.\n";
}

/// Asks for the whole period, and then keeps the trends and as many rows as are to be listed.
v1::ListHistoryResponse read_history(const Connection& node, v1::ListHistoryRequest request,
                                     Deadline deadline) {
  if (request.since_seconds() == 0) return node.call<v1::ListHistoryResponse>(request, deadline);
  const int listed = request.limit() == 0
                         ? default_history_rows
                         : static_cast<int>(std::min(request.limit(), max_history_rows));
  request.set_limit(std::max(request.limit(), max_history_rows));
  auto history = node.call<v1::ListHistoryResponse>(request, deadline + 10s);
  keep_recent(history, request.since_seconds());  // A daemon of release 0.1.0 has not.
  auto& period = *history.mutable_period();
  for (auto& trend : find_trends(history)) *period.add_trends() = std::move(trend);
  const auto cut = [&](auto& rows) {
    if (rows.size() > listed) rows.DeleteSubrange(listed, rows.size() - listed);
  };
  cut(*history.mutable_results());
  cut(*history.mutable_verdicts());
  return history;
}

int show_history(const HistoryArguments& arguments) {
  const auto& [request, fleet, printer] = arguments;
  const bool has_period = request.since_seconds() > 0;
  if (!fleet.is_named()) {
    printer.print(read_history(connect_to_this_node(), request, after(10s)), render_history);
    return 0;
  }
  const auto answers =
      fleet.collect<v1::ListHistoryResponse>([&](const Connection& node, Deadline deadline) {
        return read_history(node, arguments.request, deadline);
      });
  print_responses(printer, answers, [&](const auto& all) {
    if (all.responded.size() == 1 && all.unanswered.empty())
      return render_history(all.responded[0].response);
    return has_period ? render_fleet_trends(all) : render_fleet_history(all);
  });
  return static_cast<int>(exit_status_of(answers.unanswered));
}

double parse_period(std::string_view text) {
  const Seconds period = parse_duration(text);
  if (period <= 0s) fail(Fault::bad_input, "the period is empty");
  return period.count();
}

}  // namespace

Command history_command() {
  const auto arguments = std::make_shared<HistoryArguments>();
  auto& request = arguments->request;
  return {
      .name = "history",
      .help = "List the stored results, newest first",
      .options = arguments->fleet.with_options(
          {{"--benchmark", "NAME", "Only the results of this benchmark",
            [&request](auto text) { request.set_benchmark(parse_benchmark(text)); }},
           {"--since", "DURATION",
            "Only this long ago, such as 7d, and compare the latest rates with the earlier ones",
            [&request](auto text) { request.set_since_seconds(parse_period(text)); }},
           {"--limit", "N", "Maximum number of results. Default: 20",
            [&request](auto text) { request.set_limit(parse_positive(text)); }},
           arguments->printer.option()}),
      .action = [arguments] { return show_history(*arguments); }};
}

}  // namespace preheat::client
