/// Compiles the files' PTX ahead of time into the user's CUDA cache. It runs as a job of the user.
#pragma once

#include <functional>
#include <span>

#include "client/binaries/scan.h"
#include "client/binaries/warm/slots.h"
#include "common/process.h"
#include "preheat/v1/inspect.pb.h"

namespace preheat::client {

struct WarmOptions {
  Environment environment;
  std::chrono::milliseconds module_time_limit = std::chrono::minutes(30);
  /// The program starts next, on this node: it needs every module here, and not in the shared
  /// store.
  bool for_this_task = false;
  bool quiet = false;
  /// As in PoolSettings.
  std::function<void()> heartbeat = [] {};
};

/// Also prints it.
void add_problem(v1::WarmReport& report, const std::string& problem);
/// Waits until the user's new entries are in the shared store.
void publish_caches(v1::WarmReport& report);

/// Reports failures on stderr. Throws when nothing can be compiled, as on a node without a GPU.
[[nodiscard]] v1::WarmReport warm(std::span<const ScannedFile> files, Slots& slots,
                                  const WarmOptions& options);

/// For `preheat run --warm`. A failure is only a warning, and a signal that is blocked and pending
/// ends it early.
void warm_before_running(const std::string& program, const Environment& environment, bool quiet);

}  // namespace preheat::client
