#include "daemon/cache/sanitize.h"

#include <cmath>

#include "common/array_task.h"
#include "common/text.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

constexpr int longest_list = 64;
constexpr std::uint64_t largest_amount = std::uint64_t{1} << 46;
constexpr double largest_saving_seconds = 6 * 3600;

template <typename List, typename Predicate>
void keep_if(List& list, Predicate wanted) {
  list.erase(std::remove_if(list.begin(), list.end(), std::not_fn(wanted)), list.end());
  if (list.size() > longest_list) list.erase(list.begin() + longest_list, list.end());
}

bool is_duration(double seconds) { return std::isfinite(seconds) && seconds >= 0; }

template <typename Map, typename Predicate>
void keep_keys(Map& map, Predicate wanted) {
  for (auto each = map.begin(); each != map.end();) {
    each = wanted(each->first) && map.size() <= longest_list ? std::next(each) : map.erase(each);
  }
}

}  // namespace

void sanitize(internal::AgentReply& reply, std::span<const internal::Tool> tools) {
  const auto is_tool = [&](const std::string& name) {
    return std::ranges::find(tools, name, &internal::Tool::name) != tools.end();
  };
  const auto names_tool = [&](const auto& row) { return is_tool(row.tool()); };
  reply.DiscardUnknownFields();

  auto& activity = *reply.mutable_activity();
  for (auto* counts :
       {activity.mutable_hits(), activity.mutable_misses(), activity.mutable_evictions()}) {
    keep_keys(*counts, is_tool);
  }
  keep_if(*activity.mutable_transfers(), [](const internal::CacheActivity::Transfer& transfer) {
    const auto& operation = transfer.operation();
    return is_duration(transfer.seconds()) &&
           (operation == "restore" || operation == "publish" || operation == "compact");
  });

  if (reply.has_usage()) {
    auto& usage = *reply.mutable_usage();
    keep_if(*usage.mutable_tools(), names_tool);
    keep_if(*usage.mutable_ages(), [](const auto&) { return true; });
    *usage.mutable_used() = smaller(usage.used(), footprint(largest_amount, largest_amount));
    usage.set_store_problem(printable(usage.store_problem(), 300));
    keep_keys(*usage.mutable_tool_problems(), is_tool);
    for (auto& [tool, problem] : *usage.mutable_tool_problems()) problem = printable(problem, 300);
  }
  if (reply.has_job()) {
    auto& job = *reply.mutable_job();
    keep_if(*job.mutable_tools(), names_tool);
    for (auto& tool : *job.mutable_tools()) {
      keep_if(*tool.mutable_causes(), v1::ToolUse::Cause_IsValid);
      if (!tool.has_withheld()) continue;
      keep_keys(*tool.mutable_withheld()->mutable_by_reason(),
                [](const std::string& reason) { return printable(reason, 64) == reason; });
    }
    if (!is_duration(job.first_gpu_use_seconds())) job.clear_first_gpu_use_seconds();
    if (!is_duration(job.compile_span_seconds())) job.clear_compile_span_seconds();
    if (!is_duration(job.compile_seconds_at_most())) job.clear_compile_seconds_at_most();
    // A user can write their own ledger, and the savings of all users are added up.
    const double saved = job.estimated_saving().seconds();
    job.clear_estimated_saving();
    if (saved > 0 && saved <= largest_saving_seconds)
      job.mutable_estimated_saving()->set_seconds(saved);
    reply.set_job_name(printable(reply.job_name(), 100));
    if (!is_array_task(reply.array_task())) reply.clear_array_task();
    job.set_store_problem(printable(job.store_problem(), 300));
  }
}

}  // namespace preheat::daemon::cache
