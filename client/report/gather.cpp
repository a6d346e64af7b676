#include "client/report/gather.h"

#include <algorithm>
#include <set>

#include "client/report/results.h"
#include "common/benchmarks/list.h"
#include "common/messages.h"
#include "common/saving.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t recent_results = 20;

void read_history(v1::Report::Node& node, const Connection& daemon, Deadline deadline) {
  v1::ListHistoryRequest request;
  request.set_limit(recent_results);
  request.set_failed_checks_only(true);
  request.set_with_diagnosed_jobs(true);
  const auto failures = daemon.call<v1::ListHistoryResponse>(request, deadline);
  *node.mutable_failed_checks() = failures.verdicts();
  *node.mutable_diagnosed_jobs() = failures.diagnosed().jobs();
  request.clear_with_diagnosed_jobs();
  request.clear_failed_checks_only();
  const auto recent = daemon.call<v1::ListHistoryResponse>(request, deadline);
  if (recent.results_size() < static_cast<int>(recent_results)) {
    keep_results(node, recent);
    return;
  }
  // An hourly sweep would soon hide last week's roofline.
  for (const auto benchmark : all_benchmarks) {
    request.set_benchmark(benchmark);
    keep_results(node, daemon.call<v1::ListHistoryResponse>(request, deadline));
  }
  std::stable_sort(node.mutable_results()->pointer_begin(), node.mutable_results()->pointer_end(),
                   [](const auto* left, const auto* right) {
                     return unix_seconds(left->finished_at()) > unix_seconds(right->finished_at());
                   });
}

void read_caches(v1::Report::Node& node, const Connection& daemon, Deadline deadline) {
  v1::ListCachesRequest request;
  request.mutable_owner()->set_all(true);
  add_cache_totals(node, daemon.call<v1::ListCachesResponse>(request, deadline));
}

/// Only the status is required, so that an error in the other calls does not hide the verdict.
v1::Report::Node read_node(const Connection& daemon, Deadline deadline) {
  v1::Report::Node node;
  *node.mutable_status() =
      daemon.call<v1::GetStatusResponse>(v1::GetStatusRequest(), deadline).status();
  for (const auto& [part, read] : {std::pair{"history", &read_history}, {"caches", &read_caches}}) {
    try {
      read(node, daemon, after(10s));
    } catch (const Error& error) {
      node.add_unread(fmt::format("its {} could not be read: {}", part, printable(error.what())));
    }
  }
  return node;
}

}  // namespace

void keep_results(v1::Report::Node& node, const v1::ListHistoryResponse& history) {
  v1::Report::Node all;
  for (const auto& result : history.results()) {
    if (!result.share().by_user()) *all.add_results() = result;  // A user can send any figures.
  }
  const auto current = current_results(all);
  std::set<Kind> kinds;
  for (const auto& result : all.results()) {
    // After a wrong answer, an earlier rate of that kind no longer describes the node.
    const bool is_latest = kinds.insert(kind_of(result)).second;
    if (is_latest || !result.verified() || std::ranges::count(current, &result) > 0) {
      *node.add_results() = result;
    }
  }
}

void add_cache_totals(v1::Report::Node& node, const v1::ListCachesResponse& caches) {
  auto& totals = *node.mutable_tools();
  for (const auto& user : caches.caches()) {
    if (!user.store_problem().empty()) node.set_store_failing_users(node.store_failing_users() + 1);
    if (user.has_estimated_saving())
      preheat::add_to(*node.mutable_estimated_saving(), user.estimated_saving());
    for (const auto& tool : user.tools()) {
      const auto known = std::ranges::find(totals, tool.tool(), &v1::ToolCache::tool);
      add_to(known == totals.end() ? *totals.Add() : *known, tool);
    }
  }
}

v1::Report gather_report(const Fleet& fleet) {
  v1::Report report;
  report.set_from_host_list(fleet.is_named());
  if (fleet.is_named()) {
    std::vector<v1::Report::Node> nodes(fleet.hosts().size());
    const auto unanswered =
        fleet.visit([&](std::size_t index, const Connection& daemon, Deadline deadline) {
          nodes[index] = read_node(daemon, deadline);
          nodes[index].mutable_status()->set_name(fleet.hosts()[index]);
        });
    for (auto& node : nodes) {
      if (node.has_status()) *report.add_nodes() = std::move(node);
    }
    report.mutable_unanswered()->Add(unanswered.begin(), unanswered.end());
  } else {
    *report.add_nodes() = read_node(connect_to_this_node(), after(10s));
  }
  *report.mutable_made_at() = timestamp_now();
  return report;
}

}  // namespace preheat::client
