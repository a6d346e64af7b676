#include "daemon/cache/model/saving_estimate.h"

#include <algorithm>
#include <set>
#include <vector>

namespace preheat::daemon::cache {
namespace {

/// A longer time before an entry is mostly the job's own work. The first has the program's start.
constexpr double longest_cost_seconds = 300;
constexpr double longest_first_cost_seconds = 1800;
/// A job that works for this long between two hits has finished starting.
constexpr double longest_start_up_gap_seconds = 120;
/// Files that are opened in such quick succession after a hit are a part of it.
constexpr double longest_load_gap_seconds = 1;
/// Two runs of the same work differ by about this much.
constexpr double run_to_run_noise = 0.05;

bool is_compile_time(const v1::CompileCost& cost) {
  return cost.busy_seconds() >= 0 &&
         cost.busy_seconds() <= (cost.first() ? longest_first_cost_seconds : longest_cost_seconds);
}

}  // namespace

SavingEstimate::Entry& SavingEstimate::spend(Tool& tool, const std::string& key, JobMoment moment,
                                             const JobCommand& command) {
  const bool is_first = !tool.last_use || tool.last_use->time < command.start.time;
  const double gap = moment.busy_seconds - (is_first ? command.start : *tool.last_use).busy_seconds;
  tool.last_use = moment;
  auto& entry = tool.entries.try_emplace(key, Entry{.order = tool.entries.size()}).first->second;
  entry.spent.set_busy_seconds(entry.spent.busy_seconds() + static_cast<float>(std::max(gap, 0.0)));
  entry.spent.set_command(command.digest);
  if (is_first) entry.spent.set_first(true);
  return entry;
}

std::optional<v1::CompileCost> SavingEstimate::note_write(const std::string& tool,
                                                          const std::string& key, JobMoment moment,
                                                          const JobCommand& command) {
  auto& entry = spend(tools_[tool], key, moment, command);
  entry.cost.reset();
  return is_compile_time(entry.spent) ? std::optional(entry.spent) : std::nullopt;
}

void SavingEstimate::note_hit(const std::string& tool, const std::string& key, JobMoment moment,
                              const JobCommand& command, const v1::CompileCost& cost) {
  auto& used = tools_[tool];
  if (!used.last_use || used.last_use->time < command.start.time) {
    used.is_past_start_up = false;
  } else if (moment.busy_seconds - used.last_use->busy_seconds > longest_start_up_gap_seconds) {
    used.is_past_start_up = true;
  }
  if (used.is_past_start_up || !is_compile_time(cost)) {
    // Its cost includes the time before this file, which cannot be set against it.
    if (!has_written(key)) used.entries.erase(key);
    return note_other_use(tool, moment);
  }
  spend(used, key, moment, command).cost = cost;
  used.last_hit = used.loaded = moment.busy_seconds;
}

void SavingEstimate::note_other_use(const std::string& tool, JobMoment moment) {
  tools_[tool].last_use = moment;
}

void SavingEstimate::note_load(JobMoment moment) {
  for (auto& [name, tool] : tools_) {
    if (moment.busy_seconds - tool.loaded < longest_load_gap_seconds)
      tool.loaded = std::max(tool.loaded, moment.busy_seconds);
  }
}

bool SavingEstimate::has_written(const std::string& key) const {
  return std::ranges::any_of(tools_, [&](const auto& tool) {
    const auto found = tool.second.entries.find(key);
    return found != tool.second.entries.end() && !found->second.cost;
  });
}

/// A tool may read its entries in another order than it wrote them, so only sums are compared. A
/// command's start must be in both sums once, or in neither.
std::optional<double> SavingEstimate::saved_by(const Tool& tool) {
  std::vector<const Entry*> hits;
  std::set<std::uint64_t> starts_in_costs;
  std::set<std::uint64_t> starts_here;
  for (const auto& [key, entry] : tool.entries) {
    if (!entry.cost) continue;
    hits.push_back(&entry);
    if (entry.cost->first()) starts_in_costs.insert(entry.spent.command());
    if (entry.spent.first()) starts_here.insert(entry.spent.command());
  }
  std::ranges::sort(hits, {}, &Entry::order);
  double cold = 0;
  double warm = tool.loaded - tool.last_hit;
  for (const auto* hit : hits) {
    const auto command = hit->spent.command();
    if (hit->spent.first() && !starts_in_costs.contains(command)) continue;
    if (hit->cost->first() && starts_here.erase(command) == 0) continue;
    cold += hit->cost->busy_seconds();
    warm += hit->spent.busy_seconds();
  }
  return cold > (1 + run_to_run_noise) * warm ? std::optional(cold - warm) : std::nullopt;
}

/// One tool often calls another, as Inductor does Triton. So their times overlap, and are not
/// added.
std::optional<double> SavingEstimate::saved_seconds() const {
  std::optional<double> most;
  for (const auto& [name, tool] : tools_) most = std::max(most, saved_by(tool));
  return most;
}

std::optional<double> SavingEstimate::compile_seconds() const {
  std::optional<double> most;
  for (const auto& [name, tool] : tools_) {
    std::optional<double> sum;
    for (const auto& [key, entry] : tool.entries) {
      if (!entry.cost) sum = sum.value_or(0) + entry.spent.busy_seconds();
    }
    most = std::max(most, sum);
  }
  return most;
}

}  // namespace preheat::daemon::cache
