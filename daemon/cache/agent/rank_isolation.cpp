#include "daemon/cache/agent/rank_isolation.h"

#include <sys/stat.h>

#include <algorithm>

#include "daemon/cache/agent/screening.h"
#include "daemon/cache/agent/view_claims.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {
namespace {

/// The keys that need screening: all but the shared files of the tools with rank rules.
std::vector<std::string> graph_keys(const Ledger& ledger, const std::string& platform) {
  std::vector<std::string> keys;
  const auto prefix = platform + "/";
  for (const auto& [key, record] : ledger.records()) {
    if (record.shape.screening != 0 && key.starts_with(prefix)) keys.push_back(key);
  }
  return keys;
}

}  // namespace

bool RankIsolation::has_holder(const std::string& platform, const std::string& other_than) const {
  const ViewClaims claims(cache_.root(), platform);
  // First, since the other thread may hand this link to a job at any moment.
  if (claims.role_of(ViewClaims::next_job) == ViewClaims::Role::holder) return true;
  return std::ranges::any_of(barrier_.jobs(), [&](const std::string& id) {
    if (id == other_than) return false;
    // What we know may be of the job's earlier run, or name the platform at our own start.
    if (claims.role_of(id) == ViewClaims::Role::holder) return true;
    const auto known = jobs_.find(id);
    return known != jobs_.end() && known->second.platform == platform && !known->second.view;
  });
}

std::map<std::string, std::string> RankIsolation::remove_bound_graphs(const std::string& platform) {
  if (cache_.watcher().has_blind_spots()) cache_.rescan();
  update();
  std::map<std::string, std::string> removed;
  for (const auto& key : graph_keys(cache_.ledger(), platform)) {
    screen_entry(cache_, key);
    const auto* record = cache_.ledger().find(key);
    // A dead process's draft may be a complete graph, and older PyTorch would load it.
    if (record == nullptr || !(record->is_rank_bound() || record->shape.litter)) continue;
    if (record->shape.content_files > 0) removed[key] = record->entry.rank_bound();
    cache_.remove(key);
  }
  return removed;
}

void RankIsolation::add_view(const std::string& id, Job& job) {
  job.view.emplace(cache_, job.platform, id);
  job.view->follow_directories();
  for (const auto& key : graph_keys(cache_.ledger(), job.platform)) {
    screen_entry(cache_, key);
    job.view->follow_entry(key);
  }
}

void RankIsolation::start_job(const std::string& id, const std::string& platform) {
  const auto& tools = cache_.tool_set().tools();
  if (std::ranges::none_of(tools, [](const auto& tool) { return tool.second.rank_rules(); }))
    return;
  jobs_.erase(id);
  const ViewClaims claims(cache_.root(), platform);
  Job job{.platform = platform};
  claims.claim(id);
  if (!has_holder(platform, id)) {
    job.withheld = remove_bound_graphs(platform);
    claims.make_holder(id);
  }
  if (claims.role_of(id) != ViewClaims::Role::holder) {
    claims.give_own_view(id);
    // Jobs that share kernels have to share the locks under which those are built.
    for (const auto& [name, tool] : tools) {
      const auto& locks = tool.row().rank_bound().locks();
      const auto directory = tool_directory(cache_.tool_set().platform(), tool.row());
      if (!locks.empty()) mkdir((cache_.root() / directory / locks).c_str(), 0700);
    }
    cache_.catch_up();
    update();
    add_view(id, job);
  }
  jobs_.emplace(id, std::move(job));
}

void RankIsolation::resume_job(const std::string& id, const std::string& platform) {
  auto& job = jobs_[id];
  job.platform = platform;
  // A job that release 0.1.0 started has no role, and works in the lasting directories.
  if (ViewClaims(cache_.root(), platform).role_of(id) == ViewClaims::Role::own_view) {
    job.view.emplace(cache_, platform, id);
  }
}

void RankIsolation::flush_job(const std::string& id) {
  const auto job = jobs_.find(id);
  if (job == jobs_.end() || !job->second.view) return;
  if (cache_.watcher().has_blind_spots()) cache_.rescan();
  update();
  job->second.view->pass_on_shared_files();
}

void RankIsolation::end_job(const std::string& id) {
  const auto job = jobs_.extract(id);
  if (job.empty()) return;
  const auto& platform = job.mapped().platform;
  if (has_holder(platform, id)) return;
  remove_bound_graphs(platform);
  const bool has_entries = std::ranges::any_of(cache_.ledger().records(), [](const auto& each) {
    return each.second.shape.content_files > 0 && each.second.shape.tool->rank_rules() != nullptr;
  });
  if (has_entries) ViewClaims(cache_.root(), platform).make_holder(ViewClaims::next_job);
}

void RankIsolation::follow_entry(const std::string& key, bool has_new_content) {
  if (has_new_content) forget_view_paths(cache_, key);
  screen_entry(cache_, key);
  const auto* record = cache_.ledger().find(key);
  const bool is_bound =
      record != nullptr && record->shape.content_files > 0 && record->is_rank_bound();
  for (auto& [id, job] : jobs_) {
    if (job.view) {
      job.view->follow_entry(key);
    } else if (is_bound) {
      job.withheld[key] = record->entry.rank_bound();
    } else if (record != nullptr) {
      job.withheld.erase(key);
    }
  }
}

bool RankIsolation::update() {
  const auto news = cache_.take_news();
  const auto directory_changes = cache_.watcher().directory_changes();
  const bool directories_changed =
      std::exchange(directory_changes_seen_, directory_changes) != directory_changes;
  for (auto& [id, job] : jobs_) {
    job.withheld.insert(news.refused.begin(), news.refused.end());
    if (!job.view) continue;
    if (directories_changed) job.view->follow_directories();
    for (const auto& change : news.in_views) job.view->pass_on(change);
  }
  for (const auto& [key, has_new_content] : news.entries) follow_entry(key, has_new_content);
  return !news.in_views.empty() || !news.entries.empty();
}

void RankIsolation::describe_job(const std::string& id, v1::JobActivity& activity) const {
  const auto job = jobs_.find(id);
  if (job == jobs_.end()) return;
  const auto use_of = [&](const ToolRules& tool) -> v1::ToolUse& {
    for (auto& use : *activity.mutable_tools()) {
      if (use.tool() == tool.name()) return use;
    }
    activity.add_tools()->set_tool(tool.name());
    return *activity.mutable_tools()->rbegin();
  };
  auto withheld = job->second.withheld;
  if (const auto& view = job->second.view) {
    withheld.insert(view->bound().begin(), view->bound().end());
    for (const auto& [key, reason] : view->bound()) {
      const auto [tool, inside] = cache_.tool_set().locate(key);
      if (!tool->is_counted(inside)) continue;
      auto& use = use_of(*tool);
      use.set_hits(use.hits());
      use.set_misses(use.misses() + 1);
    }
  }
  for (const auto& [key, reason] : withheld) {
    ++(*use_of(*cache_.tool_set().locate(key).tool)
            .mutable_withheld()
            ->mutable_by_reason())[reason];
  }
}

}  // namespace preheat::daemon::cache
