#include "daemon/rpc/server.h"

#include <absl/synchronization/mutex.h>
#include <unistd.h>

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "daemon/rpc/fleet_server.h"
#include "daemon/rpc/server_limits.h"
#include "daemon/rpc/service.h"

namespace preheat::daemon::rpc {
namespace {

/// A gRPC server for connections that are handed to it, with threads and memory of its own.
class LocalServer {
 public:
  LocalServer(Node& node, CallGuard& guard, const std::optional<ServerLimits>& limits)
      : service_(make_node_service(node, guard)) {
    grpc::ServerBuilder builder;
    builder.RegisterService(service_.get());
    if (limits) {
      set_limits(builder, *limits);
    } else {
      builder.SetMaxReceiveMessageSize(static_cast<int>(mebibyte));
      builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 16);
    }
    server_ = builder.BuildAndStart();
    if (!server_) fail(Fault::unavailable, "cannot start the gRPC server");
    server_->GetHealthCheckService()->SetServingStatus("preheat.v1.NodeService", true);
  }
  ~LocalServer() { server_->Shutdown(std::chrono::system_clock::now() + 300ms); }

  void adopt(int connection) { grpc::AddInsecureChannelFromFd(server_.get(), connection); }

 private:
  std::shared_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> server_;
};

/// An unread response holds its thread outside the guard, so one user can hold two threads for each
/// connection. The pool is larger than that.
constexpr ServerLimits users_limits{.threads = 3 * Listener::max_connections_per_user,
                                    .request_bytes = 128 * kibibyte,
                                    .calls_per_connection = 2};

}  // namespace

struct RpcServer::Parts {
  explicit Parts(Node& node) : guard(node.config) {}

  std::optional<FleetServer> fleet;
  CallGuard guard;
  std::optional<LocalServer> for_operators;
  std::optional<LocalServer> for_users;
  std::optional<Listener> listener;
};

RpcServer::RpcServer(Node& node, const DaemonSocket& socket)
    : parts_(std::make_unique<Parts>(node)) {
  // Debian builds Abseil with its deadlock detector on, which takes a global lock for each mutex.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  if (!node.config.fleet.listen.empty()) parts_->fleet.emplace(node);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  parts_->for_operators.emplace(node, parts_->guard, std::nullopt);
  if (node.config.serves_everyone) parts_->for_users.emplace(node, parts_->guard, users_limits);
  parts_->listener.emplace(socket, [this, &node](int connection, const Credentials& caller) {
    const bool is_user = parts_->for_users && !is_operator(caller, node.config, geteuid());
    (is_user ? parts_->for_users : parts_->for_operators)->adopt(connection);
  });
}

RpcServer::~RpcServer() = default;

void RpcServer::finish_calls(Deadline deadline) {
  constexpr auto quiet_time = 100ms;  // Enough for a client between connecting and calling.
  parts_->listener.reset();
  do {
    std::this_thread::sleep_for(quiet_time);
  } while (idle_time() < quiet_time && Clock::now() < deadline);
}

Clock::duration RpcServer::idle_time() const {
  const auto local = parts_->guard.idle_time();
  return parts_->fleet ? std::min(local, parts_->fleet->idle_time()) : local;
}

}  // namespace preheat::daemon::rpc
