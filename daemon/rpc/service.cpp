#include "daemon/rpc/service.h"

#include "common/benchmarks/history.h"
#include "common/checks/summary.h"
#include "common/digest.h"
#include "common/messages.h"
#include "daemon/cache/cache_commands.h"
#include "preheat/v1/node_service.grpc.pb.h"

namespace preheat::daemon::rpc {
namespace {

using grpc::ServerContext;
using grpc::Status;

Deadline deadline_of(const ServerContext& context) {
  return after(std::min<Seconds>(context.deadline() - std::chrono::system_clock::now(), 1h));
}

void list_failed_checks(State& state, std::uint32_t limit, v1::ListHistoryResponse& response) {
  for (auto& verdict : state.verdicts(max_history_rows)) {
    if (response.verdicts_size() == static_cast<int>(limit)) return;
    if (verdict_exit_status(verdict) == ExitStatus::finding)
      *response.add_verdicts() = std::move(verdict);
  }
}

class Service final : public v1::NodeService::Service {
 public:
  Service(Node& node, CallGuard& guard) : node_(node), guard_(guard) {}

  Status GetStatus(ServerContext* context, const v1::GetStatusRequest* request,
                   v1::GetStatusResponse* response) override {
    return guard_.serve(*context, *request, [&](const Caller& caller) {
      *response->mutable_status() = node_.status(may_read_devices(caller));
      const auto only =
          caller.is_operator() ? std::nullopt : std::optional(caller.credentials().uid);
      for (auto& problem : node_.cache_statistics.problems(only)) {
        response->mutable_status()->add_problems(std::move(problem));
      }
    });
  }

  Status SwitchFeatures(ServerContext* context, const v1::SwitchFeaturesRequest* request,
                        v1::SwitchFeaturesResponse* response) override {
    return guard_.serve(*context, *request, [&](const Caller& caller) {
      caller.require_operator("switch preheat on or off; for one job, set PREHEAT_DISABLE=1");
      *response = node_.switch_features(*request, caller.credentials().uid);
    });
  }

  Status Check(ServerContext* context, const v1::CheckRequest* request,
               v1::CheckResponse* response) override {
    return guard_.serve(*context, *request, [&](const Caller& caller) {
      caller.require_operator("check the node; preheat status shows the last verdict");
      health::CheckOrder order{.deep = request->deep(),
                               .fresh = request->fresh(),
                               .cancelled = [&] { return context->IsCancelled(); }};
      order.gpus.set_gres_indices(request->gpus());
      *response->mutable_verdict() = node_.health.check(order);
    });
  }

  Status ResetBaseline(ServerContext* context, const v1::ResetBaselineRequest* request,
                       v1::ResetBaselineResponse* response) override {
    return guard_.serve(*context, *request, [&](const Caller& caller) {
      caller.require_operator("reset a baseline");
      const auto devices = node_.health.reset_baseline(request->gpus());
      response->mutable_devices()->Add(devices.begin(), devices.end());
    });
  }

  Status RunBenchmark(ServerContext* context, const v1::RunBenchmarkRequest* request,
                      grpc::ServerWriter<v1::RunBenchmarkResponse>* writer) override {
    return guard_.serve(*context, *request, [&](const Caller& caller) {
      caller.require_operator("run a benchmark through the daemon; in a job, run preheat-bench");
      v1::RunBenchmarkResponse response;
      const runs::RunObserver observer{.progress =
                                           [&](const std::string& line) {
                                             response.set_progress(line);
                                             writer->Write(response);
                                           },
                                       .cancelled = [&] { return context->IsCancelled(); }};
      auto result = node_.runner.run(caller.with_cache_account(request->request()),
                                     request->ranks(), observer);
      *response.mutable_result() = std::move(result);
      writer->Write(response);
    });
  }

  Status RecordShare(ServerContext* context, const v1::RecordShareRequest* request,
                     v1::RecordShareResponse* /*response*/) override {
    return guard_.serve(*context, [&](const Caller& caller) {
      node_.node_results.record(request->result(), caller.credentials().uid, caller.is_operator());
    });
  }

  Status ListHistory(ServerContext* context, const v1::ListHistoryRequest* request,
                     v1::ListHistoryResponse* response) override {
    return guard_.serve(*context, *request, [&](const Caller& caller) {
      if (request->limit() > max_history_rows) {
        fail(Fault::bad_input, "limit: {} is too large; the maximum is {}", request->limit(),
             max_history_rows);
      }
      const auto limit = request->limit() == 0 ? default_history_rows : request->limit();
      const auto user =
          caller.is_operator() ? std::nullopt : std::optional(caller.credentials().uid);
      const auto turn = take_turn_at_history(caller);
      if (request->with_diagnosed_jobs()) {
        for (auto& job : node_.state.diagnosed_jobs(7 * 24h, user, limit)) {
          *response->mutable_diagnosed()->add_jobs() = std::move(job);
        }
      }
      if (request->failed_checks_only()) {
        list_failed_checks(node_.state, limit, *response);
        return keep_recent(*response, request->since_seconds());
      }
      const auto finished = [](const auto& result) { return unix_seconds(result.finished_at()); };
      std::vector<v1::BenchResult> results;
      std::ranges::merge(node_.state.results(request->benchmark(), limit),
                         node_.state.user_results(user, request->benchmark(), limit),
                         std::back_inserter(results), std::greater(), finished, finished);
      response->mutable_results()->Add(results.begin(), results.end());
      if (request->benchmark() == v1::BENCHMARK_UNSPECIFIED) {
        for (auto& verdict : node_.state.verdicts(limit)) {
          *response->add_verdicts() = std::move(verdict);
        }
      }
      keep_recent(*response, request->since_seconds());
    });
  }

  Status StartJob(ServerContext* context, const v1::StartJobRequest* request,
                  v1::StartJobResponse* response) override {
    return guard_.serve(*context, [&](const Caller& caller) {
      const auto& who = caller.credentials();
      response->set_sync_before_exit(node_.config.is_private &&
                                     !node_.config.sharing.store.empty());
      const auto gpus = static_cast<std::uint32_t>(node_.inventory.current().gpus.size());
      const NewJob job{.id = "run-" + random_name(10),
                       .uid = who.uid,
                       .gid = who.gid,
                       .owner = who.pid,
                       .name = request->name(),
                       .gpu_count = std::min(request->gpu_count(), gpus)};
      node_.job_hooks.add(job);
      *response->mutable_environment() = node_.job_hooks.give_caches(job, deadline_of(*context));
      node_.job_hooks.let_run(job.id);
    });
  }

  Status FinishJob(ServerContext* context, const v1::FinishJobRequest* request,
                   v1::FinishJobResponse* response) override {
    return guard_.serve(*context, [&](const Caller& caller) {
      const auto& id = request->job_id();
      require_job(caller, id);
      if (is_slurm_job(id)) caller.require_slurm();
      *response->mutable_job() = is_slurm_job(id)
                                     ? node_.slurm_hooks.finish(id, request->failed())
                                     : node_.job_hooks.finish(id, request->delay_seconds());
    });
  }

  Status GetJob(ServerContext* context, const v1::GetJobRequest* request,
                v1::GetJobResponse* response) override {
    return guard_.serve(*context, *request, [&](const Caller& caller) {
      require_job(caller, request->job_id());
      *response->mutable_job() = node_.slurm_hooks.describe(request->job_id());
    });
  }

  Status ListJobs(ServerContext* context, const v1::ListJobsRequest* request,
                  v1::ListJobsResponse* response) override {
    return guard_.serve(*context, *request, [&](const Caller& caller) {
      const Seconds period(request->has_since_seconds() ? request->since_seconds() : 24 * 3600);
      const bool in_range = period.count() >= 0 && period.count() < 1e10;  // Not so for NaN.
      if (!in_range) fail(Fault::bad_input, "since_seconds: {} is out of range", period.count());
      if (request->has_uid() && !caller.may_reach(request->uid()))
        caller.require_operator("list another user's jobs");
      std::optional<uid_t> user;
      if (!caller.is_operator()) user = caller.credentials().uid;
      if (request->has_uid()) user = request->uid();
      const auto turn = take_turn_at_history(caller);
      *response = node_.state.list_jobs(period, user);
    });
  }

  Status StartSlurmJob(ServerContext* context, const v1::StartSlurmJobRequest* request,
                       grpc::ServerWriter<v1::StartSlurmJobResponse>* writer) override {
    return guard_.serve(*context, [&](const Caller& caller) {
      caller.require_slurm();
      v1::StartSlurmJobResponse promise;
      promise.set_expected_seconds(node_.slurm_hooks.start_time_limit().count());
      if (writer->Write(promise)) writer->Write(node_.slurm_hooks.start(request->job()));
    });
  }

  Status CheckSlurmNode(ServerContext* context, const v1::CheckSlurmNodeRequest* request,
                        v1::CheckSlurmNodeResponse* response) override {
    return guard_.serve(*context, [&](const Caller& caller) {
      caller.require_slurm();
      *response = node_.slurm_hooks.check_node(*request, deadline_of(*context) - 1s);
    });
  }

  Status RecordDrain(ServerContext* context, const v1::RecordDrainRequest* request,
                     v1::RecordDrainResponse* /*response*/) override {
    return guard_.serve(*context, [&](const Caller& caller) {
      caller.require_slurm();
      node_.drain_log.record(*request);
      node_.job_hooks.note_requeue(request->job_id());
    });
  }

  Status ListCaches(ServerContext* context, const v1::ListCachesRequest* request,
                    v1::ListCachesResponse* response) override {
    return serve_cache_command(*context, *request,
                               [&](cache::CacheCommands& caches) { *response = caches.list(); });
  }

  Status SyncCaches(ServerContext* context, const v1::SyncCachesRequest* request,
                    v1::SyncCachesResponse* response) override {
    return serve_cache_command(*context, *request, [&](cache::CacheCommands& caches) {
      if (node_.config.sharing.store.empty()) {
        fail(Fault::bad_input, "sharing is off; name a shared_store in preheatd's configuration");
      }
      *response = caches.sync();
    });
  }

  Status PruneCaches(ServerContext* context, const v1::PruneCachesRequest* request,
                     v1::PruneCachesResponse* response) override {
    return serve_cache_command(*context, *request, [&](cache::CacheCommands& caches) {
      const Seconds age = request->has_unused_seconds() ? Seconds(request->unused_seconds())
                                                        : node_.config.cache.max_age;
      const bool in_range = age.count() >= 0 && age.count() < 1e10;  // Not so for NaN.
      if (!in_range) fail(Fault::bad_input, "unused_seconds: {} is out of range", age.count());
      *response = caches.prune(node_.state.stretch(age));
    });
  }

  Status ClearCaches(ServerContext* context, const v1::ClearCachesRequest* request,
                     v1::ClearCachesResponse* response) override {
    return serve_cache_command(*context, *request,
                               [&](cache::CacheCommands& caches) { *response = caches.clear(); });
  }

  Status ClearToolCache(ServerContext* context, const v1::ClearToolCacheRequest* request,
                        v1::ClearToolCacheResponse* response) override {
    return serve_cache_command(*context, *request, [&](cache::CacheCommands& caches) {
      *response = caches.clear_tool(request->tool(), node_.config.cache.tools);
    });
  }

 private:
  bool may_read_devices(const Caller& caller) {
    if (caller.is_operator() && !guard_.guards_network()) return true;
    return guard_.traffic().allows_device_reading();
  }

  std::unique_lock<std::mutex> take_turn_at_history(const Caller& caller) {
    if (caller.is_operator()) return {};
    return guard_.traffic().take_turn_at_history(caller.credentials().uid);
  }

  void require_job(const Caller& caller, const std::string& id) {
    if (!caller.may_reach(node_.job_hooks.user_of(id))) {
      fail(Fault::denied, "job {} belongs to another user", id);
    }
  }

  template <typename Request>
  Status serve_cache_command(ServerContext& context, const Request& request,
                             const std::function<void(cache::CacheCommands&)>& work) {
    return guard_.serve(context, request, [&](const Caller& caller) {
      cache::CacheCommands caches(node_.agents, node_.cache_statistics, node_.storage,
                                  caller.resolve(request.owner()),
                                  [&] { return context.IsCancelled(); });
      work(caches);
    });
  }

  Node& node_;
  CallGuard& guard_;
};

}  // namespace

std::shared_ptr<grpc::Service> make_node_service(Node& node, CallGuard& guard) {
  return std::make_shared<Service>(node, guard);
}

}  // namespace preheat::daemon::rpc
