/// Identifies callers over TCP, by a MUNGE credential or else by a TLS client certificate.
#pragma once

#include <mutex>

#include <grpcpp/server_context.h>

#include "daemon/rpc/account_lookups.h"
#include "daemon/rpc/caller.h"
#include "daemon/rpc/tcp_connections.h"

namespace preheat::daemon::rpc {

/// Thread-safe.
class NetworkCallers {
 public:
  NetworkCallers(const Config& config, TcpConnections& connections);

  /// Also marks the call's connection as authenticated. Throws when the caller is unknown.
  [[nodiscard]] Credentials identify(const grpc::ServerContext& context,
                                     const google::protobuf::Message& request);

 private:
  [[nodiscard]] Credentials identify_by_munge(const grpc::ServerContext& context,
                                              const std::string& credential,
                                              const google::protobuf::Message& request);
  [[nodiscard]] Credentials identify_by_certificate(const grpc::ServerContext& context);

  const Config& config_;
  TcpConnections& connections_;
  std::mutex decoding_;
  AccountLookups accounts_;
};

}  // namespace preheat::daemon::rpc
