#include "daemon/rpc/call_guard.h"

#include <unistd.h>

#include <google/protobuf/empty.pb.h>

#include "common/error.h"
#include "common/text.h"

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

grpc::Status CallGuard::serve(const grpc::ServerContext& context, const Handler& handler) {
  if (guards_network())
    return {grpc::PERMISSION_DENIED, "this method is served only on the unix socket"};
  return serve(context, google::protobuf::Empty(), handler);
}

grpc::Status CallGuard::serve(const grpc::ServerContext& context,
                              const google::protobuf::Message& request, const Handler& handler) {
  try {
    auto credentials = identify_(context, request);
    if (context.IsCancelled()) return grpc::Status::CANCELLED;
    const Traffic::Slot slot(traffic_, credentials.uid);
    const Activity::Call call(activity_);
    handler(Caller(std::move(credentials), config_, geteuid()));
    return grpc::Status::OK;
  } catch (const Error& error) {
    return {code_of(error.fault()), printable(error.what())};
  } catch (const std::exception& error) {
    return {grpc::INTERNAL, printable(error.what())};
  }
}

}  // namespace preheat::daemon::rpc
