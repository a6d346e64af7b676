#include "daemon/rpc/server.h"

#include <absl/synchronization/mutex.h>
#include <unistd.h>

#include <limits>

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>

#include "common/units.h"
#include "daemon/rpc/fleet_server.h"
#include "daemon/rpc/server_pool.h"

namespace preheat::daemon::rpc {
namespace {

/// One user gets half of a pool, which is enough for all the connections that a user may have.
constexpr std::size_t pool_capacity = 2 * Listener::max_connections_per_user;

/// A connection holds a thread, and so does each of its two calls, even outside the guard while its
/// response is unread. There are more threads than one user can hold that way.
constexpr ServerLimits::Settings users_settings{.threads = 4 * Listener::max_connections_per_user,
                                                .request_bytes = 128 * kibibyte,
                                                .calls_per_connection = 2};

}  // namespace

struct RpcServer::Parts {
  /// The pools stop their servers at the same time, so that a reload waits for idle clients once.
  ~Parts() {
    listener.reset();
    for (auto* pool : {&for_root, &for_operators, &for_users}) {
      if (*pool) (*pool)->close();
    }
  }

  ServerPool& pool_for(const Credentials& caller, const Config& config) {
    if (caller.uid == 0 || !config.serves_everyone) return *for_root;
    return is_operator(caller, config, geteuid()) ? *for_operators : *for_users;
  }

  std::optional<FleetServer> fleet;
  Traffic traffic;
  ServerLimits users_limits{users_settings};
  /// Also for the user of a daemon that serves nobody else.
  std::optional<ServerPool> for_root;
  std::optional<ServerPool> for_operators;
  std::optional<ServerPool> for_users;
  std::optional<Listener> listener;
};

RpcServer::RpcServer(Node& node, const DaemonSocket& socket) : parts_(std::make_unique<Parts>()) {
  // Debian builds Abseil with its deadlock detector on, which takes a global lock for each mutex.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  if (!node.config.fleet.listen.empty()) parts_->fleet.emplace(node);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  const auto servers = [this, &node](ServerLimits* limits) {
    return [&node, &traffic = parts_->traffic, limits] {
      return std::make_unique<ConnectionServer>(node, traffic, limits);
    };
  };
  parts_->for_root.emplace(std::numeric_limits<std::size_t>::max(), servers(nullptr));
  if (node.config.serves_everyone) {
    parts_->for_operators.emplace(pool_capacity, servers(nullptr));
    parts_->for_users.emplace(pool_capacity, servers(&parts_->users_limits));
  }
  parts_->listener.emplace(socket,
                           [&parts = *parts_, &node](Descriptor connection, Credentials caller) {
                             auto& pool = parts.pool_for(caller, node.config);
                             pool.adopt(std::move(connection), std::move(caller));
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
  const auto local = parts_->traffic.idle_time();
  return parts_->fleet ? std::min(local, parts_->fleet->idle_time()) : local;
}

}  // namespace preheat::daemon::rpc
