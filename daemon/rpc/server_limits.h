/// Bounds what gRPC servers spend on untrusted callers.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>

namespace preheat::daemon::rpc {

/// The servers that it starts share its threads and memory. Only one thread may start them.
class ServerLimits {
 public:
  struct Settings {
    int threads = 0;
    std::uint64_t request_bytes = 0;
    int calls_per_connection = 0;
  };
  /// Shared, since a call may end after its server.
  using UnreadBytes = std::shared_ptr<std::atomic<std::size_t>>;

  explicit ServerLimits(Settings settings);

  /// Null when it fails. The server has no reflection: that does not pass the guard, and each
  /// stream would hold a thread.
  [[nodiscard]] std::unique_ptr<grpc::Server> start(grpc::ServerBuilder& builder);

 private:
  Settings settings_;
  grpc::ResourceQuota quota_;
  UnreadBytes unread_bytes_ = std::make_shared<std::atomic<std::size_t>>(0);
};

}  // namespace preheat::daemon::rpc
