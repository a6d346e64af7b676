#include "daemon/rpc/server_pool.h"

#include <poll.h>

#include "daemon/base/log.h"
#include "daemon/rpc/pool_plan.h"

namespace preheat::daemon::rpc {
namespace {

/// gRPC does not say when it closes a connection, so the pool looks this often.
constexpr auto disconnection_poll_interval = 200ms;
constexpr auto poll_interval_while_full = 20ms;
constexpr auto usual_time_to_stop = 1s;

}  // namespace

void ServerPool::Member::stop() {
  if (!server) return;
  stopping_since = Clock::now();
  try {
    stopped =
        std::async(std::launch::async, [doomed = std::move(server)]() mutable { doomed.reset(); });
  } catch (const std::system_error&) {
    // There was no thread to be had, so the server was stopped on this one.
  }
}

bool ServerPool::Member::has_stopped() const {
  return !server && (!stopped.valid() || stopped.wait_for(0s) == std::future_status::ready);
}

ServerPool::ServerPool(std::size_t capacity, MakeServer make_server)
    : capacity_(capacity), make_server_(std::move(make_server)), spare_(make_server_()) {
  worker_.emplace([this] { return take_turn(); }, Deadline::max());
}

ServerPool::~ServerPool() { close(); }

void ServerPool::adopt(Descriptor connection, Credentials caller) {
  arrivals_.lock()->push_back({std::move(connection), std::move(caller)});
  worker_->request();
}

void ServerPool::close() {
  worker_.reset();
  for (auto& member : members_) member.stop();
}

Deadline ServerPool::take_turn() {
  try {
    for (auto& arrival : std::exchange(*arrivals_.lock(), {})) {
      waiting_.push_back(std::move(arrival));
    }
    if (!spare_) spare_ = make_server_();
    remove_disconnected();
    if (take_step()) return Clock::now();
  } catch (const std::exception& error) {
    log_warning("cannot serve a connection: {}", error.what());
    return after(1s);
  }
  if (!waiting_.empty()) return after(poll_interval_while_full);
  return members_.empty() ? Deadline::max() : after(disconnection_poll_interval);
}

void ServerPool::remove_disconnected() {
  std::erase_if(waiting_, [](const Waiting& each) {
    pollfd state{.fd = each.connection.get()};  // A hang-up is reported without asking.
    return poll(&state, 1, 0) > 0;
  });
  std::erase_if(members_, [](const Member& member) { return member.has_stopped(); });
  for (auto& member : members_) {
    if (member.server && !member.server->is_connected()) member.stop();
  }
}

bool ServerPool::take_step() {
  std::vector<ServerUse> servers;
  for (const auto& member : members_) {
    auto& use = servers.emplace_back(ServerUse{.uid = member.uid});
    if (member.server) {
      use.idle_time = member.server->idle_time();
    } else {
      const bool is_stuck = Clock::now() - member.stopping_since > usual_time_to_stop;
      use.state = is_stuck ? ServerUse::State::stuck : ServerUse::State::stopping;
    }
  }
  std::vector<uid_t> users(waiting_.size());
  std::ranges::transform(waiting_, users.begin(), [](const auto& each) { return each.caller.uid; });

  const auto step = plan_pool_step(capacity_, servers, users);
  if (step.stop_server) members_[*step.stop_server].stop();
  if (step.serve_waiting) {
    const auto next = waiting_.begin() + static_cast<std::ptrdiff_t>(*step.serve_waiting);
    const auto& member = members_.emplace_back(Member{next->caller.uid, std::move(spare_)});
    member.server->serve(std::move(next->connection), std::move(next->caller));
    waiting_.erase(next);
  }
  return step.stop_server || step.serve_waiting;
}

}  // namespace preheat::daemon::rpc
