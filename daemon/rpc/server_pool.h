/// Gives each connection of one class of callers a server, and bounds how many there are.
#pragma once

#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/base/worker.h"
#include "daemon/rpc/connection_server.h"

namespace preheat::daemon::rpc {

/// It has a thread of its own, so one class never waits for another. Connections beyond the
/// capacity wait; pool_plan.h says in which order, and which idle ones make room.
class ServerPool {
 public:
  using MakeServer = std::function<std::unique_ptr<ConnectionServer>()>;

  ServerPool(std::size_t capacity, MakeServer make_server);
  /// Waits for the servers' handlers.
  ~ServerPool();

  /// Returns at once.
  void adopt(Descriptor connection, Credentials caller);
  /// Begins to stop all servers, and returns at once. Nothing may be adopted afterwards.
  void close();

 private:
  struct Waiting {
    Descriptor connection;
    Credentials caller;
  };
  struct Member {
    uid_t uid = 0;
    /// Null once it is stopping.
    std::unique_ptr<ConnectionServer> server;
    std::future<void> stopped;
    Clock::time_point stopping_since;

    /// On another thread, since it waits for the client and for the handlers.
    void stop();
    [[nodiscard]] bool has_stopped() const;
  };

  [[nodiscard]] Deadline take_turn();
  void remove_disconnected();
  /// False when there was nothing to do.
  [[nodiscard]] bool take_step();

  std::size_t capacity_;
  MakeServer make_server_;
  Guarded<std::vector<Waiting>> arrivals_;
  /// Only the worker uses these three. The spare is started in advance, for the next connection.
  std::unique_ptr<ConnectionServer> spare_;
  std::vector<Waiting> waiting_;
  std::vector<Member> members_;
  std::optional<Worker> worker_;
};

}  // namespace preheat::daemon::rpc
