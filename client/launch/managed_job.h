/// Registers this process as a job, with managed caches if they are available.
#pragma once

#include <optional>

#include "client/rpc/connection.h"
#include "common/process.h"
#include "common/scratch_directory.h"

namespace preheat::client {

/// Nothing here throws when preheat fails: the job then runs unmanaged, and a warning says why.
class ManagedJob {
 public:
  /// Starts a private daemon if the node has none. `environment` is the job's own so far.
  ManagedJob(Environment environment, const std::string& name);
  /// For a job that cannot reach the daemon, for this reason.
  ManagedJob(Environment environment, const std::exception& reason);

  /// With the caches' variables.
  [[nodiscard]] const Environment& environment() const { return environment_; }
  /// Empty when the job has managed caches.
  [[nodiscard]] const std::string& unmanaged_reason() const { return unmanaged_reason_; }

  /// What the job did, if the daemon can tell.
  std::optional<v1::Job> finish();

 private:
  void start(const std::string& name);
  void give_up(const std::exception& reason);
  void conclude_start();
  void prepare_directories();

  Environment environment_;
  std::string id_;
  std::string unmanaged_reason_;
  std::optional<ScratchDirectory> fallback_;
  double delay_seconds_ = 0;
  bool sync_before_exit_ = false;
  /// Kept open, since gRPC shuts down, slowly, when its last channel goes.
  std::optional<Connection> connection_;
};

}  // namespace preheat::client
