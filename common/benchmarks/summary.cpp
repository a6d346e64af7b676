#include "common/benchmarks/summary.h"

#include <map>
#include <set>

#include <fmt/format.h>

#include "common/benchmarks/links.h"
#include "common/benchmarks/request.h"
#include "common/benchmarks/roofline_summary.h"
#include "common/benchmarks/startup.h"
#include "common/messages.h"
#include "common/table.h"
#include "common/units.h"

namespace preheat {
namespace {

/// "2 x NVIDIA H100". Ranks that share a GPU, or a host's CPU, count it once.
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

std::string describe_time(const v1::Spread& seconds) {
  return fmt::format("{}, median of {} ({} to {})", format_seconds(seconds.median()),
                     counted(seconds.samples(), "sample"), format_seconds(seconds.minimum()),
                     format_seconds(seconds.maximum()));
}

std::string describe_throughput(const v1::BenchResult& result) {
  auto text = format_rate(result.throughput_bytes_per_second(), "B/s");
  if (result.fused_sweeps() > 1) text += " in fused passes";
  if (result.has_fraction_of_peak()) {
    text += fmt::format(", {:.1f}% of the peak of {}", 100 * result.fraction_of_peak(),
                        format_rate(result.peak_bytes_per_second(), "B/s"));
  }
  return text;
}

std::string describe_answer(const v1::BenchResult& result) {
  if (!result.verified()) return "WRONG: " + result.failure();
  std::vector<std::string> pieces{"verified"};
  if (result.has_value()) {
    pieces.push_back(result.request().norm() ? fmt::format("residual norm {:.4g}", result.value())
                                             : fmt::format("{}", result.value()));
  }
  if (!result.checksum().empty()) pieces.push_back("checksum " + result.checksum());
  return join(pieces, ", ");
}

std::string describe_variant(const v1::BenchResult& result) {
  if (result.ranks() == 1) return result.variant();
  return fmt::format("{}, on {} ranks", result.variant(), fmt::join(result.rank_grid(), "x"));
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
  constexpr int most_shown = 8;
  if (result.stragglers().empty()) table.add({"straggler", "none"});
  for (int index = 0; index < std::min(result.stragglers_size(), most_shown); ++index) {
    const auto& slow = result.stragglers(index);
    table.add(
        {"straggler",
         fmt::format("rank {} on {} ({}) computes at {:.0f}% of the others' speed", slow.rank(),
                     slow.host(), slow.gpu_uuid().empty() ? slow.device() : slow.gpu_uuid(),
                     100 * slow.relative_speed())});
  }
  if (result.stragglers_size() > most_shown) {
    table.add({"", fmt::format("and {} more", result.stragglers_size() - most_shown)});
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
  if (request.benchmark() == v1::ROOFLINE) return "all ceilings";
  std::vector<std::string> extents;
  for (const auto extent : request.size()) extents.push_back(std::to_string(extent));
  std::vector<std::string> pieces;
  if (request.elements() > 0) pieces.push_back(counted(request.elements(), "element"));
  if (!extents.empty()) pieces.push_back(join(extents, "x"));
  if (request.steps() > 0) pieces.push_back(counted(request.steps(), "step"));
  if (request.message_bytes() > 0)
    pieces.push_back(format_bytes(request.message_bytes()) + " messages");
  if (request.rounds() > 0) pieces.push_back(counted(request.rounds(), "round"));
  if (pieces.empty()) pieces.emplace_back("default size");
  if (request.scaling() == v1::BenchRequest::WEAK) pieces.front() += " a rank";
  if (request.operation() > v1::BenchRequest::SUM) pieces.push_back(name_of(request.operation()));
  if (request.reproducible()) pieces.emplace_back("reproducible");
  if (is_fused(request)) pieces.emplace_back("fused");
  if (request.norm()) pieces.emplace_back("with norm");
  return join(pieces, ", ");
}

std::string series_of(const v1::BenchResult& result) {
  const auto& request = result.request();
  auto name = name_of(request.benchmark());
  if (request.operation() > v1::BenchRequest::SUM) name += '_' + name_of(request.operation());
  if (request.reproducible()) name += "_reproducible";
  if (request.size_size() == 3) name += "_3d";
  if (is_fused(request)) name += "_fused";
  if (result.has_spill()) name += "_spilled";
  return name;
}

std::string summarize(const v1::BenchResult& result) {
  if (result.request().benchmark() == v1::LINKS) return summarize_links(result);
  const auto& request = result.request();
  if (request.benchmark() == v1::STARTUP) return summarize_startup(result);
  Table table;
  if (result.rank_reports_size() > 0) table.add({"device", describe_devices(result)});
  table.add({"answer", describe_answer(result)});
  if (!result.variant().empty()) table.add({"variant", describe_variant(result)});
  if (result.has_seconds()) table.add({"time", describe_time(result.seconds())});
  if (result.has_throughput_bytes_per_second()) {
    table.add({"throughput", describe_throughput(result)});
  }
  if (result.has_cell_updates_per_second()) {
    table.add({"updates", format_rate(result.cell_updates_per_second(), "cell/s") +
                              (result.fused_sweeps() > 1 ? ", fused" : "")});
  }
  if (result.has_limit()) {
    table.add({"limit",
               fmt::format("{}-bound, at {:.0f}% of that ceiling", name_of(result.limit().bound()),
                           100 * result.limit().fraction_of_ceiling())});
  }
  if (result.has_spill()) table.add({"spilled", describe_spill(result)});
  if (result.has_seconds() && result.ranks() > 1) add_stragglers(table, result);
  if (result.startup_size() > 0) table.add({"start-up", describe_startup(result)});
  return fmt::format("{}: {}, {}, {} on {}\n{}{}", name_of(request.benchmark()),
                     describe_problem(request), name_of(request.precision()),
                     counted(result.ranks(), "rank"), name_of(request.backend()), table.render(2),
                     summarize_rooflines(result));
}

}  // namespace preheat
