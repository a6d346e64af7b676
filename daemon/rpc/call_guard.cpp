#include "daemon/rpc/call_guard.h"

#include <unistd.h>

#include <google/protobuf/empty.pb.h>

#include "common/error.h"
#include "common/text.h"
#include "daemon/metrics/refusals.h"

namespace preheat::daemon::rpc {
namespace {

grpc::StatusCode code_of(Fault fault) {
  switch (fault) {
    case Fault::bad_input: return grpc::INVALID_ARGUMENT;
    case Fault::denied: return grpc::PERMISSION_DENIED;
    case Fault::not_found: return grpc::NOT_FOUND;
    case Fault::busy: return grpc::RESOURCE_EXHAUSTED;
    case Fault::unavailable: break;
  }
  return grpc::FAILED_PRECONDITION;  // UNAVAILABLE would say that the daemon is not there.
}

}  // namespace

/// One of a user's concurrent calls.
class CallGuard::Slot {
 public:
  Slot(Guarded<Traffic>& traffic, uid_t uid) : traffic_(traffic), uid_(uid) {
    const auto now = traffic_.lock();
    if (uid != 0 && uid != geteuid() && !now->rate.allows(uid, Clock::now())) {
      ++refusals.rate;
      fail(Fault::busy, "uid {} may make {} calls a second", uid, call_rate.per_second);
    }
    if (uid != 0 && now->calls[uid] >= max_calls_per_user) {
      ++refusals.calls;
      fail(Fault::busy, "uid {} has {} calls under way already", uid, max_calls_per_user);
    }
    ++now->calls[uid];
  }
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() {
    const auto now = traffic_.lock();
    if (--now->calls[uid_] == 0) now->calls.erase(uid_);
    now->last_end = Clock::now();
  }

 private:
  Guarded<Traffic>& traffic_;
  uid_t uid_;
};

grpc::Status CallGuard::serve(const grpc::ServerContext& context, const Handler& handler) {
  if (identify_) return {grpc::PERMISSION_DENIED, "this method is served only on the unix socket"};
  return serve(context, google::protobuf::Empty(), handler);
}

grpc::Status CallGuard::serve(const grpc::ServerContext& context,
                              const google::protobuf::Message& request, const Handler& handler) {
  try {
    auto credentials =
        identify_ ? identify_(context, request) : credentials_of_peer(context.peer());
    if (!credentials) return {grpc::UNAUTHENTICATED, "cannot identify the caller"};
    // If the caller has disconnected, the descriptor's number may have been reused by now. So this
    // is checked after the credentials were read.
    if (context.IsCancelled()) return grpc::Status::CANCELLED;
    const Slot slot(traffic_, credentials->uid);
    handler(Caller(std::move(*credentials), config_, geteuid()));
    return grpc::Status::OK;
  } catch (const Error& error) {
    return {code_of(error.fault()), printable(error.what())};
  } catch (const std::exception& error) {
    return {grpc::INTERNAL, printable(error.what())};
  }
}

Clock::duration CallGuard::idle_time() const {
  const auto now = traffic_.lock();
  return now->calls.empty() ? Clock::now() - now->last_end : Clock::duration::zero();
}

}  // namespace preheat::daemon::rpc
