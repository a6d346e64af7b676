#include "daemon/health/attempt.h"

#include <algorithm>

#include "common/channel.h"
#include "common/error.h"
#include "common/installation.h"
#include "common/text.h"
#include "daemon/base/children.h"
#include "daemon/health/causes.h"

namespace preheat::daemon::health {
namespace {

using End = Attempt::End;
using Event = internal::MeasureEvent;
using Leases = std::vector<std::unique_ptr<Occupancy::Lease>>;

/// If the driver blocks its callers in the kernel, each attempt leaves one more process behind.
constexpr std::uint64_t max_stuck_children = 16;
/// The contexts of a node's GPUs are made one after the other.
constexpr auto min_context_timeout = 3s;

const char* doing(Event::Stage stage) {
  switch (stage) {
    case Event::DRIVER: return "starting the driver";
    case Event::CONTEXT: return "creating a context";
    case Event::PREPARATION: return "loading kernels or allocating memory";
    case Event::LINK: return "copying over the host link";
    case Event::KERNELS:
    case Event::LOAD: return "running kernels";
    default: return "starting preheat-bench";
  }
}

std::string runtime_name(const Device& device) {
  // ROCm has no UUID for a partition, nor for a GPU that we name by its address.
  const bool has_uuid =
      device.gpu.vendor() != v1::AMD ||
      (!device.is_partition() && device.gpu.uuid().find(':') == std::string::npos);
  return has_uuid ? device.gpu.uuid() : std::to_string(device.vendor_index);
}

/// The child sees these GPUs alone, so that it cannot make a context on any other.
Launch launch_for(const Device& device, const Config& config, std::span<const Device> peers = {}) {
  Launch launch{.arguments = {sibling_program("preheat-bench"), "check"},
                .environment = child_environment()};
  auto& environment = launch.environment;
  std::erase_if(environment,
                [](const auto& variable) { return variable.first.ends_with("_VISIBLE_DEVICES"); });
  environment["HWLOC_PLUGINS_PATH"] = "";  // Its plug-ins load GPU runtimes.
  auto visible = runtime_name(device);
  for (const auto& peer : peers) visible += ',' + runtime_name(peer);
  const auto& gpu = device.gpu;
  if (gpu.vendor() == v1::NVIDIA) {
    environment["CUDA_VISIBLE_DEVICES"] = visible;
    // A check has one stream, and a context with one queue is made in half the time.
    environment["CUDA_DEVICE_MAX_CONNECTIONS"] = "1";
    // A GPU newer than the build then has its kernels compiled only once.
    environment["CUDA_CACHE_PATH"] = config.state_dir / "cuda-cache";
  } else if (gpu.vendor() == v1::AMD) {
    environment["ROCR_VISIBLE_DEVICES"] = visible;
  }
  return launch;
}

class Measurer {
 public:
  Measurer(const Device& device, const AttemptPlan& plan, const Config& config,
           const Leases& leases)
      : device_(device), plan_(plan), config_(config), leases_(leases) {}

  Attempt run() {
    if (!plan_.start_only && !was_just_idle() && !is_free()) return attempt_;
    if (!peers_are_free()) return attempt_;
    run_child();
    // Another process that started meanwhile would explain the fault, so look again.
    const bool may_blame = attempt_.end == End::measured || attempt_.end == End::stalled ||
                           attempt_.end == End::device_error || attempt_.end == End::no_runtime;
    if (plan_.is_second && may_blame && is_free() && peers_are_free() && attempt_.condition) {
      attempt_.condition->mutable_throttles()->MergeFrom(under_load_.throttles());
    }
    return attempt_;
  }

 private:
  void end(End how, std::string detail) {
    attempt_.end = how;
    attempt_.detail = std::move(detail);
  }

  [[nodiscard]] std::optional<internal::GpuCondition> read_condition() const {
    const auto time_limit = std::min(plan_.stall_timeout / 2, plan_.stop_at - Clock::now());
    if (device_.is_cpu() || time_limit <= 0s) return std::nullopt;
    internal::ProbeRequest request;
    auto& question = *request.mutable_condition();
    *question.mutable_gpu() = device_.gpu;
    question.set_sysfs(config_.sysfs);
    question.set_nvml_library(config_.inventory.nvml_library);
    try {
      return probe(request, time_limit).condition();
    } catch (const Error&) {
      return std::nullopt;  // The measurement may still show what is wrong.
    }
  }

  bool was_just_idle() {
    const auto known = plan_.conditions.find(device_.key());
    if (known == plan_.conditions.end()) return false;
    attempt_.condition = known->second;
    return !known->second.lost() && !use_by_others(known->second, device_.gpu);
  }

  /// Ends the attempt if another process is using the GPU, or the driver has lost it.
  bool is_free() {
    attempt_.condition = read_condition();
    if (!attempt_.condition) return true;
    if (attempt_.condition->lost()) {
      end(End::lost, "the driver has lost it");
      return false;
    }
    const auto use = use_by_others(*attempt_.condition, device_.gpu);
    if (use) end(End::busy, *use);
    return !use;
  }

  bool peers_are_free() {
    return std::ranges::all_of(plan_.peers, [&](const Device& peer) {
      Measurer other(peer, plan_, config_, leases_);
      if (other.is_free()) return true;
      end(other.attempt_.end, peer.name + ": " + other.attempt_.detail);
      return false;
    });
  }

  [[nodiscard]] internal::MeasureRequest request() const {
    internal::MeasureRequest request;
    const auto vendor = device_.gpu.vendor();
    request.set_backend(device_.is_cpu() ? v1::CPU : vendor == v1::AMD ? v1::HIP : v1::CUDA);
    request.set_uuid(device_.gpu.uuid());
    request.set_parent_uuid(device_.gpu.parent_uuid());
    for (const auto& peer : plan_.peers) request.add_peer_uuids(peer.gpu.uuid());
    request.set_link_lock(config_.run_dir / "link.lock");
    request.set_start_only(plan_.start_only);
    request.set_thorough(plan_.is_second);
    if (plan_.deep) request.set_load_seconds(Seconds(config_.check.deep_load).count());
    return request;
  }

  [[nodiscard]] bool runs_kernels() const {
    return !device_.is_cpu() && (stage_ == Event::KERNELS || stage_ == Event::LOAD);
  }

  /// A stall counts against the device only in stages that wait for nothing else.
  [[nodiscard]] std::optional<Clock::duration> stall_timeout() const {
    if (runs_kernels()) return plan_.stall_timeout;
    if (stage_ != Event::CONTEXT) return std::nullopt;
    return std::max<Clock::duration>(plan_.stall_timeout, min_context_timeout);
  }

  [[nodiscard]] std::optional<std::string> yielded_to() const {
    for (const auto& lease : leases_) {
      if (auto job = lease->yielded_to()) return job;
    }
    return std::nullopt;
  }

  /// Ends the attempt if it was preempted, cancelled, stalled or timed out.
  bool gives_up(Clock::duration silence) {
    if (const auto job = yielded_to()) {
      end(End::busy, fmt::format("{} was allocated it during the check", *job));
    } else if (plan_.cancelled()) {
      end(End::failed, "the check was cancelled");
    } else if (const auto limit = stall_timeout(); limit && silence >= *limit) {
      end(End::stalled,
          fmt::format("no response for {} while {}", format_duration(*limit), doing(stage_)));
    } else if (Clock::now() >= plan_.stop_at) {
      end(End::failed, fmt::format("timed out while {}; see timeout under [check]", doing(stage_)));
    } else {
      return false;
    }
    return true;
  }

  /// The child's last event. Nothing when the attempt has ended without one.
  std::optional<Event> follow(ChildChannel& child) {
    for (auto heard_at = Clock::now();;) {
      const bool is_readable = child.channel().is_readable(std::min(after(20ms), plan_.stop_at));
      if (gives_up(is_readable ? 0s : Clock::now() - heard_at)) return std::nullopt;
      if (!is_readable) continue;
      Event event;
      if (!child.channel().receive(event, plan_.stop_at)) {
        const auto ending = child.process().wait(std::min(after(1s), plan_.stop_at));
        fail(Fault::unavailable, "preheat-bench {} while {}",
             ending ? ending->describe() : "closed its socket", doing(stage_));
      }
      if (!event.has_stage()) return event;
      stage_ = event.stage();
      if (stage_ == Event::LOAD) under_load_ = read_condition().value_or(under_load_);
      heard_at = Clock::now();
    }
  }

  void run_child() {
    if (gives_up(0s)) return;
    ChildChannel child(launch_for(device_, config_, plan_.peers), mebibyte);
    child.channel().send(request(), plan_.stop_at);
    const auto event = follow(child);
    if (!event) return;
    if (event->has_measurement()) {
      end(End::measured, "");
      attempt_.measurement = event->measurement();
    } else if (event->has_wrong_answer()) {
      end(End::wrong_answer, printable(event->wrong_answer()));
    } else {
      const bool is_starting = stage_ == Event::DRIVER || stage_ == Event::CONTEXT;
      end(runs_kernels() ? End::device_error
          : is_starting  ? End::no_runtime
                         : End::failed,
          printable(event->failure()));
    }
    // A job that finds our context still there may be refused the GPU.
    std::ignore = child.process().wait(std::min(after(plan_.stall_timeout), plan_.stop_at));
  }

  const Device& device_;
  const AttemptPlan& plan_;
  const Config& config_;
  const Leases& leases_;
  Event::Stage stage_ = Event::STAGE_UNSPECIFIED;
  internal::GpuCondition under_load_;
  Attempt attempt_;
};

}  // namespace

Attempt attempt_to_measure(const Device& device, const AttemptPlan& plan, const Config& config,
                           Occupancy& occupancy) {
  try {
    if (!device.is_cpu() && abandoned_children().still_stuck >= max_stuck_children) {
      fail(Fault::unavailable, "earlier checks are stuck in the kernel; the node needs a reboot");
    }
    const auto wait_until = std::min(after(2 * plan.stall_timeout), plan.stop_at);
    Leases leases;
    if (!plan.start_only) {
      leases.push_back(occupancy.lease_for_check(device.key(), plan.job_id, wait_until));
    }
    for (const auto& peer : plan.peers) {
      leases.push_back(occupancy.lease_for_check(peer.key(), plan.job_id, wait_until));
    }
    return Measurer(device, plan, config, leases).run();
  } catch (const Error& error) {
    return {.end = error.fault() == Fault::busy ? End::busy : End::failed, .detail = error.what()};
  } catch (const std::exception& error) {
    return {.end = End::failed, .detail = error.what()};
  }
}

}  // namespace preheat::daemon::health
