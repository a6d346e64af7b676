#include "common/benchmarks/summary.h"

#include <map>
#include <set>

#include <fmt/format.h>

#include "common/benchmarks/definition.h"
#include "common/benchmarks/stragglers.h"
#include "common/messages.h"
#include "common/table.h"
#include "common/units.h"

namespace preheat {
namespace {

std::string describe_time(const v1::Spread& seconds) {
  return fmt::format("{}, median of {} ({} to {})", format_seconds(seconds.median()),
                     counted(seconds.samples(), "sample"), format_seconds(seconds.minimum()),
                     format_seconds(seconds.maximum()));
}

std::string describe_throughput(const v1::BenchResult& result, const std::string& note) {
  auto text = format_rate(result.throughput_bytes_per_second(), "B/s") + note;
  if (result.has_fraction_of_peak()) {
    text += fmt::format(", {:.1f}% of the peak of {}", 100 * result.fraction_of_peak(),
                        format_rate(result.peak_bytes_per_second(), "B/s"));
  }
  return text;
}

std::string describe_answer(const v1::BenchResult& result, const std::string& value) {
  if (!result.verified()) return "WRONG: " + result.failure();
  std::vector<std::string> pieces{"verified"};
  if (!value.empty()) pieces.push_back(value);
  if (!result.checksum().empty()) pieces.push_back("checksum " + result.checksum());
  return join(pieces, ", ");
}

std::string describe_spill(const v1::BenchResult& result) {
  const auto& spill = result.spill();
  auto text = format_bytes(spill.spilled_bytes()) + " in host memory";
  if (!spill.has_cost_seconds()) return text;
  const double seconds = result.seconds().median();
  text += ", " + format_rate(spill.uploaded_bytes() / seconds, "B/s") + " up";
  if (spill.downloaded_bytes() > 0) {
    text += " and " + format_rate(spill.downloaded_bytes() / seconds, "B/s") + " down";
  }
  return fmt::format("{}, costing {} a sample", text, format_seconds(spill.cost_seconds()));
}

/// A row for each of the slowest few, or one to say that there is none.
void add_stragglers(Table& table, const v1::BenchResult& result) {
  constexpr int max_shown = 8;
  if (result.stragglers().empty()) {
    table.add({"straggler", can_find_stragglers(result)
                                ? "none"
                                : "not judged: no two ranks had a GPU or cores of their own"});
  }
  for (int index = 0; index < std::min(result.stragglers_size(), max_shown); ++index) {
    const auto& slow = result.stragglers(index);
    table.add(
        {"straggler",
         fmt::format("rank {} on {} ({}) computes at {:.0f}% of the others' speed", slow.rank(),
                     slow.host(), slow.gpu_uuid().empty() ? slow.device() : slow.gpu_uuid(),
                     100 * slow.relative_speed())});
  }
  if (result.stragglers_size() > max_shown) {
    table.add({"", fmt::format("and {} more", result.stragglers_size() - max_shown)});
  }
}

std::string describe_startup(const v1::BenchResult& result) {
  std::vector<std::string> pieces;
  double total = 0;
  for (const auto& phase : result.startup()) {
    pieces.push_back(fmt::format("{} {}", phase.phase(), format_seconds(phase.seconds())));
    total += phase.seconds();
  }
  return fmt::format("{} ({})", format_seconds(total), join(pieces, ", "));
}

}  // namespace

std::string describe_problem(const v1::BenchRequest& request) {
  return definition_of(request).describe_problem(request);
}

std::string series_of(const v1::BenchResult& result) {
  const auto& request = result.request();
  return name_of(request.benchmark()) + definition_of(request).series_suffix(request) +
         (result.has_spill() ? "_spilled" : "");
}

std::string summarize(const v1::BenchResult& result) {
  return definition_of(result.request()).summarize(result);
}

std::string describe_size(const v1::BenchRequest& request, std::vector<std::string> parts) {
  if (parts.empty()) parts.emplace_back("default size");
  if (request.scaling() == v1::BenchRequest::WEAK) parts.front() += " a rank";
  return join(parts, ", ");
}

std::string describe_devices(const v1::BenchResult& result) {
  std::map<std::string, std::set<std::string>> units_by_model;
  for (const auto& rank : result.rank_reports()) {
    units_by_model[rank.device()].insert(rank.gpu_uuid().empty() ? rank.host() : rank.gpu_uuid());
  }
  std::vector<std::string> pieces;
  pieces.reserve(units_by_model.size());
  for (const auto& [model, units] : units_by_model) {
    pieces.push_back(units.size() == 1 ? model : fmt::format("{} x {}", units.size(), model));
  }
  if (const auto threads = result.request().threads(); threads > 0) {
    pieces.push_back(counted(threads, "thread") + " a rank");
  }
  return join(pieces, ", ");
}

std::string summarize_device_run(const v1::BenchResult& result, const SummaryDetails& details) {
  const auto& request = result.request();
  Table table;
  if (result.rank_reports_size() > 0) table.add({"device", describe_devices(result)});
  table.add({"answer", describe_answer(result, details.value)});
  if (!details.variant.empty()) table.add({"variant", details.variant});
  if (result.has_seconds()) table.add({"time", describe_time(result.seconds())});
  if (result.has_throughput_bytes_per_second()) {
    table.add({"throughput", describe_throughput(result, details.throughput_note)});
  }
  if (!details.rate_row.empty()) table.add(details.rate_row);
  if (result.has_limit()) {
    table.add({"limit",
               fmt::format("{}-bound, at {:.0f}% of that ceiling", name_of(result.limit().bound()),
                           100 * result.limit().fraction_of_ceiling())});
  }
  if (result.has_spill()) table.add({"spilled", describe_spill(result)});
  if (result.has_seconds() && result.ranks() > 1) add_stragglers(table, result);
  if (result.startup_size() > 0) table.add({"start-up", describe_startup(result)});
  return fmt::format("{}: {}, {}, {} on {}\n{}", name_of(request.benchmark()),
                     describe_problem(request), name_of(request.precision()),
                     counted(result.ranks(), "rank"), name_of(request.backend()), table.render(2));
}

}  // namespace preheat
