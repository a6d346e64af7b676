#include "daemon/cache/agent_link.h"

#include "common/error.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/base/children.h"
#include "daemon/base/log.h"

namespace preheat::daemon::cache {
namespace {

using namespace std::chrono_literals;

Launch agent_launch() {
  auto launch = helper_launch("cache-agent");
  launch.dies_with_thread = false;  // It ends when its channel closes.
  return launch;
}

}  // namespace

AgentLink::AgentLink(const internal::AgentSetup& setup, Listener listener)
    : child_(agent_launch(), 256 * kibibyte) {
  child_.channel().send(setup, after(200ms));
  thread_ = std::thread([this, on_reply = std::move(listener)] { listen(on_reply); });
}

AgentLink::~AgentLink() {
  child_.channel().hang_up();
  thread_.join();
}

void AgentLink::listen(const Listener& listener) {
  try {
    for (internal::AgentReply reply; child_.channel().receive(reply);) {
      listener(reply);
      const std::scoped_lock lock(mutex_);
      if (const auto call = awaited_.find(reply.id()); call != awaited_.end()) {
        call->second = reply;
        replied_.notify_all();
      }
    }
  } catch (const std::exception& error) {
    log_warning("a cache agent is broken: {}", error.what());
  }
  const std::scoped_lock lock(mutex_);
  gone_ = true;
  replied_.notify_all();
}

void AgentLink::tell(const internal::AgentRequest& request) {
  const std::scoped_lock lock(sending_);
  try {
    child_.channel().send(request, after(100ms));
  } catch (const Error&) {
    child_.channel().hang_up();  // Half a message may be out. This ends listen().
  }
}

internal::AgentReply AgentLink::call(internal::AgentRequest request, Deadline deadline,
                                     const std::function<bool()>& give_up) {
  std::unique_lock lock(mutex_);
  request.set_id(++last_id_);
  const auto call = awaited_.emplace(request.id(), std::nullopt).first;
  lock.unlock();
  tell(request);
  lock.lock();
  while (!call->second && !gone_ && Clock::now() < deadline && !(give_up && give_up())) {
    replied_.wait_until(lock, std::min(deadline, after(100ms)));
  }
  auto reply = std::move(awaited_.extract(call).mapped());
  if (!reply) {
    fail(Fault::unavailable, "the cache agent {}", gone_ ? "has ended" : "did not respond in time");
  }
  if (!reply->error().empty()) fail(Fault::unavailable, "{}", printable(reply->error()));
  return std::move(*reply);
}

}  // namespace preheat::daemon::cache
