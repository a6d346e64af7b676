/// What every call passes through: identity and limits on the way in, errors on the way out.
#pragma once

#include <functional>
#include <map>

#include <grpcpp/server_context.h>

#include "common/deadline.h"
#include "common/guarded.h"
#include "daemon/base/rate_limit.h"
#include "daemon/rpc/caller.h"

namespace preheat::daemon::rpc {

class CallGuard {
 public:
  /// Each call holds a thread. A user's further calls are refused at once; root has no limit.
  static constexpr int max_calls_per_user = 128;
  /// A call may start a cache agent, or write to the database, and a prolog needs both.
  static constexpr Rate call_rate{.burst = 1000, .per_second = 100};

  using Handler = std::function<void(const Caller&)>;
  /// Identifies a caller on the network, or throws.
  using Identify =
      std::function<Credentials(const grpc::ServerContext&, const google::protobuf::Message&)>;

  /// Without `identify` it guards the unix socket.
  explicit CallGuard(const Config& config, Identify identify = {})
      : config_(config), identify_(std::move(identify)) {}

  /// For a method that is served only on the unix socket.
  [[nodiscard]] grpc::Status serve(const grpc::ServerContext& context, const Handler& handler);
  /// For one that other nodes may call too, with a MUNGE credential for this request. The one place
  /// where an exception becomes a gRPC status.
  [[nodiscard]] grpc::Status serve(const grpc::ServerContext& context,
                                   const google::protobuf::Message& request,
                                   const Handler& handler);

  [[nodiscard]] bool guards_network() const { return identify_ != nullptr; }

  /// How long ago the last call ended. Zero during one.
  [[nodiscard]] Clock::duration idle_time() const;

 private:
  struct Traffic {
    std::map<uid_t, int> calls;
    RateLimit rate{call_rate};
    Clock::time_point last_end = Clock::now();
  };
  class Slot;

  const Config& config_;
  Identify identify_;
  Guarded<Traffic> traffic_;
};

}  // namespace preheat::daemon::rpc
