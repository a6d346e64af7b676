/// preheatd's settings, from its defaults, its TOML file and its flags, in that order.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/file.h"
#include "common/units.h"
#include "daemon/config/check_config.h"
#include "daemon/config/kernel_error_table.h"
#include "preheat/internal/tool.pb.h"
#include "preheat/v1/slurm.pb.h"

namespace preheat::daemon {

using namespace std::chrono_literals;

struct CacheConfig {
  /// Overrides the choice of storage.
  fs::path local_dir;
  /// Other storage is chosen if `local_dir` is unsuitable: a site may have meant it for root.
  bool local_dir_is_optional = false;
  /// Of the caches' directory in that storage. Daemons that share a node need different ones.
  std::string name;
  /// Absent means that it follows from the size of the storage.
  std::optional<std::uint64_t> max_size;
  std::optional<std::uint64_t> reserve;
  std::uint64_t max_files = 2'000'000;
  std::uint64_t max_size_per_user = 20 * gibibyte;
  std::uint64_t max_files_per_user = 500'000;
  std::chrono::milliseconds max_age = 30 * 24h;
  std::chrono::milliseconds evict_unused_after = 24h;
  std::vector<internal::Tool> tools;
};

struct SharingConfig {
  /// Empty when sharing is off.
  std::string store;
  std::uint64_t quota = 10 * gibibyte;
  std::chrono::milliseconds restore_wait = 2s;
  std::chrono::milliseconds publish_interval = 60s;
  std::uint64_t publish_rate = 50 * mebibyte;
  std::chrono::milliseconds timeout = 30s;
};

struct InventoryConfig {
  std::string nvml_library = "libnvidia-ml.so.1";
  std::chrono::milliseconds interval = 2min;
  std::chrono::milliseconds timeout = 20s;
};

struct BenchConfig {
  std::string mpirun = "mpirun";
  std::chrono::milliseconds timeout = 10min;
  std::uint32_t max_ranks = 256;
};

struct FleetConfig {
  /// HOST:PORT. Empty when the TCP listener is off.
  std::string listen;
  /// Empty for MUNGE's default.
  std::string munge_socket;
  /// Both are empty for no TLS.
  std::string tls_certificate;
  std::string tls_key;
  /// Signs the certificates that identify callers. Empty when only MUNGE does.
  std::string tls_client_authority;
};

/// Which of Slurm's jobs get caches and a check.
struct RolloutConfig {
  std::vector<std::string> users;
  std::vector<std::string> partitions;
};

struct Config {
  /// Whether it serves every user, or its own alone.
  bool serves_everyone = false;
  /// It was started by the client, and exits when it is idle.
  bool is_private = false;
  fs::path run_dir;
  fs::path state_dir;
  fs::path sysfs = "/sys";
  /// Empty when it is not read.
  fs::path kernel_log;
  KernelErrorTable kernel_errors;
  /// Empty when the metrics are off. Absent for the default, which need not be free.
  std::optional<std::string> metrics_listen;
  std::optional<gid_t> operators_group;
  std::uint32_t max_stored_jobs = 100'000;
  FleetConfig fleet;
  CacheConfig cache;
  SharingConfig sharing;
  InventoryConfig inventory;
  BenchConfig bench;
  RolloutConfig rollout;
  v1::DrainPolicy drain;
  CheckConfig check;
};

struct ConfigSources {
  uid_t uid = 0;
  /// Serve only that user, even as root.
  bool private_daemon = false;
  /// Empty for the system's file, which need not exist.
  fs::path file;
  /// Top-level keys, from the flags of the same names.
  std::map<std::string, std::string> flags;
};

/// Throws Fault::bad_input, naming the file and line or the flag.
[[nodiscard]] Config load_config(const ConfigSources& sources);

}  // namespace preheat::daemon
