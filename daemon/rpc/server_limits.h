/// Bounds what a gRPC server spends on untrusted callers.
#pragma once

#include <cstdint>

#include <grpcpp/server_builder.h>

namespace preheat::daemon::rpc {

struct ServerLimits {
  int threads = 0;
  std::uint64_t request_bytes = 0;
  int calls_per_connection = 0;
};

/// The server has no reflection: that does not pass the guard, and each stream would hold a thread.
void set_limits(grpc::ServerBuilder& builder, const ServerLimits& limits);

}  // namespace preheat::daemon::rpc
