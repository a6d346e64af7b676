/// What every call passes through: identity and limits on the way in, errors on the way out.
#pragma once

#include <functional>

#include <grpcpp/server_context.h>

#include "daemon/rpc/caller.h"
#include "daemon/rpc/traffic.h"

namespace preheat::daemon::rpc {

enum class Transport { unix_socket, network };

/// Each gRPC server has one.
class CallGuard {
 public:
  using Handler = std::function<void(const Caller&)>;
  /// Identifies the caller, or throws.
  using Identify =
      std::function<Credentials(const grpc::ServerContext&, const google::protobuf::Message&)>;

  CallGuard(const Config& config, Traffic& traffic, Transport transport, Identify identify)
      : config_(config), traffic_(traffic), transport_(transport), identify_(std::move(identify)) {}

  /// For a method that is served only on the unix socket.
  [[nodiscard]] grpc::Status serve(const grpc::ServerContext& context, const Handler& handler);
  /// For one that other nodes may call too; a MUNGE credential must be for this request. The one
  /// place where an exception becomes a gRPC status.
  [[nodiscard]] grpc::Status serve(const grpc::ServerContext& context,
                                   const google::protobuf::Message& request,
                                   const Handler& handler);

  [[nodiscard]] bool guards_network() const { return transport_ == Transport::network; }
  [[nodiscard]] Traffic& traffic() const { return traffic_; }
  /// How long ago this server's last call ended. Zero during one.
  [[nodiscard]] Clock::duration idle_time() const { return activity_.idle_time(); }

 private:
  const Config& config_;
  Traffic& traffic_;
  Transport transport_;
  Identify identify_;
  Activity activity_;
};

}  // namespace preheat::daemon::rpc
