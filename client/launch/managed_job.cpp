#include "client/launch/managed_job.h"

#include "client/launch/fallback_directory.h"
#include "client/launch/job_variables.h"
#include "client/launch/private_daemon.h"
#include "client/launch/python_cache.h"
#include "client/output/printer.h"
#include "common/digest.h"
#include "common/feature_switches.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

/// The daemon cuts its restore wait, 2 s by default, to fit this.
constexpr auto start_time_limit = 5s;

}  // namespace

ManagedJob::ManagedJob(Environment environment, const std::string& name)
    : environment_(std::move(environment)) {
  const auto began = Clock::now();
  try {
    start(name);
  } catch (const std::exception& error) {
    give_up(error);
  }
  conclude_start();
  delay_seconds_ = seconds_since(began);
}

ManagedJob::ManagedJob(Environment environment, const std::exception& reason)
    : environment_(std::move(environment)) {
  give_up(reason);
  conclude_start();
}

void ManagedJob::give_up(const std::exception& reason) {
  unmanaged_reason_ = reason.what();
  environment_ = apply_job_environment({}, environment_).environment;
}

void ManagedJob::conclude_start() {
  prepare_directories();
  if (!unmanaged_reason_.empty())
    print_notice("running without managed caches: " + unmanaged_reason_);
}

void ManagedJob::start(const std::string& name) {
  const bool wants_caches = !is_on(environment_, "PREHEAT_DISABLE") &&
                            !FeatureSwitches(run_directories().front()).is_off(Feature::caches);
  connection_ = wants_caches ? connect_or_start_daemon() : connect_to_this_node();
  v1::StartJobRequest request;
  request.set_name(printable(name, 100));
  for (const char* variable : {"ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    if (const auto devices = value_of(environment_, variable); !devices.empty())
      request.set_gpu_count(static_cast<std::uint32_t>(split(devices, ", ").size()));
  }
  const auto response = connection_->call<v1::StartJobResponse>(request, after(start_time_limit));
  const auto& prepared = response.environment();
  id_ = prepared.job_id();
  unmanaged_reason_ = prepared.unmanaged_reason();
  sync_before_exit_ = response.sync_before_exit();
  auto applied = apply_job_environment(prepared, environment_);
  append_notes(prepared, applied.notes);
  std::ranges::for_each(applied.warnings, print_notice);
  environment_ = std::move(applied.environment);
}

void ManagedJob::prepare_directories() {
  try {
    if (!unmanaged_reason_.empty() && needs_fallback_directory({}, environment_)) {
      fallback_.emplace(fallback_path(value_of(environment_, "SLURM_JOB_ID"), random_number()));
      use_fallback_directory(fallback_->path(), environment_);
    }
    install_python_startup(environment_);
  } catch (const std::exception& error) {
    print_notice(error.what());
  }
}

std::optional<v1::Job> ManagedJob::finish() {
  fallback_.reset();
  if (id_.empty()) return std::nullopt;
  std::optional<v1::Job> job;
  try {
    v1::FinishJobRequest request;
    request.set_job_id(id_);
    request.set_delay_seconds(delay_seconds_);
    const auto daemon = connect_to_this_node();  // It may have been restarted meanwhile.
    job = daemon.call<v1::FinishJobResponse>(request, after(5s)).job();
    if (sync_before_exit_ && job->activity().has_compile_span_seconds()) {
      static_cast<void>(daemon.call<v1::SyncCachesResponse>(v1::SyncCachesRequest(), after(15s)));
    }
  } catch (const Error& error) {
    print_notice(fmt::format("cannot {}: {}", job ? "publish yet" : "tell what the job cached",
                             error.what()));
  }
  return job;
}

}  // namespace preheat::client
