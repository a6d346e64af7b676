#include "daemon/lifecycle.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "common/installation.h"
#include "common/run_directory.h"
#include "common/text.h"
#include "daemon/base/log.h"
#include "daemon/metrics/endpoint.h"
#include "daemon/rpc/server.h"

namespace preheat::daemon {
namespace {

constexpr const char* default_metrics_address = "127.0.0.1:9748";
/// A private daemon stays this long, for the user's next command.
constexpr auto private_idle_time = 30s;
/// A reload waits this long for a moment without calls, and then cancels them.
constexpr auto longest_reload_wait = 30s;

/// Must come before any thread, so that only the main one ever sees these.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, children could not be waited for.
  return signals;
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// A quarter of systemd's watchdog time, if there is one.
std::chrono::microseconds pulse_interval() {
  std::uint64_t microseconds = 0;
  if (sd_watchdog_enabled(0, &microseconds) <= 0) return 5s;
  return std::min<std::chrono::microseconds>(5s, std::chrono::microseconds(microseconds / 4));
}

class Daemon {
 public:
  explicit Daemon(const ConfigSources& sources) : sources_(sources) { start(load_config(sources)); }

  /// Returns whether to go on.
  bool take_turn(const sigset_t& signals) {
    const auto pause = next_config_ ? 20ms : node_->config.is_private ? 1s : pulse_;
    const auto seconds = std::chrono::floor<std::chrono::seconds>(pause);
    const timespec timeout{seconds.count(), std::chrono::nanoseconds(pause - seconds).count()};
    const int signal = sigtimedwait(&signals, nullptr, &timeout);
    if (signal == SIGTERM || signal == SIGINT) return false;
    if (signal == SIGHUP) read_config();
    if (next_config_ && (server_->idle_time() > 0s || Clock::now() >= reload_by_)) reload();
    // A thread that is stuck with a lock soon stops the housekeeping too.
    if (const auto round = node_->last_round(); round > pulsed_for_) {
      pulsed_for_ = round;
      sd_notify(0, "WATCHDOG=1");
    }
    return !node_->config.is_private || !node_->is_idle() ||
           server_->idle_time() < private_idle_time;
  }

 private:
  /// The socket and the metrics' port stay open from one configuration to the next, so callers and
  /// scrapes only wait. Running jobs carry over as in a restart.
  void start(const Config& config) {
    server_.reset();
    {
      const std::scoped_lock lock(replacing_node_);
      node_.reset();
      node_ = std::make_unique<Node>(config, inventory_);
    }
    inventory_.configure(config);
    // A driver that is slow to start delays us no longer than this; jobs run unmanaged until it
    // has.
    static_cast<void>(inventory_.fresh(after(socket_ ? 0s : 5s)));
    if (!socket_) {
      serve_metrics(config.metrics_listen);
      socket_.emplace(config.run_dir, config.serves_everyone);
    }
    if (metrics_) node_->metrics_address = metrics_->address();
    server_.emplace(*node_, *socket_);
    node_->start_housekeeping();
    log_info("preheatd {} is ready on {}", version(), socket_path(config.run_dir).string());
    sd_notify(0, "READY=1");
  }

  void serve_metrics(const std::optional<std::string>& configured) {
    if (configured && configured->empty()) return;
    try {
      metrics_.emplace(configured.value_or(default_metrics_address), [this](Scrape& scrape) {
        const std::scoped_lock lock(replacing_node_);
        if (node_) node_->collect_metrics(scrape);
      });
      log_info("metrics are at http://{}/metrics", metrics_->address());
    } catch (const Error& error) {
      if (configured) throw;
      log_warning("{}; going on without metrics", error.what());
    }
  }

  void refuse_reload(const std::exception& cause) {
    const auto problem = "not reloaded, so the old settings stay: " + printable(cause.what());
    *node_->reload_problem.lock() = problem;
    log_warning("{}", problem);
    sd_notifyf(0, "STATUS=%s", problem.c_str());
  }

  void read_config() {
    try {
      auto config = load_config(sources_);
      const auto& old = node_->config;
      if (config.run_dir != old.run_dir || config.state_dir != old.state_dir ||
          config.metrics_listen != old.metrics_listen) {
        fail(Fault::bad_input, "run_dir, state_dir and metrics_listen change only with a restart");
      }
      if (!next_config_) reload_by_ = after(longest_reload_wait);
      next_config_ = std::move(config);
      sd_notify(0, "RELOADING=1\nSTATUS=");
    } catch (const std::exception& error) {
      refuse_reload(error);
    }
  }

  void reload() {
    const auto old = node_->config;
    server_->finish_calls(after(300ms));  // A prolog waits 1.5 s for its first answer.
    try {
      start(*std::exchange(next_config_, std::nullopt));
      log_info("the configuration is reloaded");
    } catch (const std::exception& error) {
      start(old);
      refuse_reload(error);
    }
  }

  const ConfigSources& sources_;
  const std::chrono::microseconds pulse_ = pulse_interval();
  Clock::time_point pulsed_for_;
  std::optional<Config> next_config_;
  Deadline reload_by_;
  InventoryMonitor inventory_;
  std::mutex replacing_node_;
  std::unique_ptr<Node> node_;
  std::optional<MetricsEndpoint> metrics_;
  std::optional<rpc::RpcServer> server_;
  /// Last, so that it is removed first, and clients fail at once while we stop.
  std::optional<rpc::DaemonSocket> socket_;
};

}  // namespace

void serve(const ConfigSources& sources) {
  const auto signals = block_signals();
  raise_descriptor_limit();
  umask(077);
  Daemon daemon(sources);
  while (daemon.take_turn(signals)) {
  }
  sd_notify(0, "STOPPING=1");
  log_info("stopping");
}

}  // namespace preheat::daemon
