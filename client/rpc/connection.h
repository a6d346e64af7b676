/// A connection to a node's daemon. Only this unit of the client sees gRPC.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "client/rpc/route.h"
#include "common/deadline.h"
#include "common/error.h"
#include "common/file.h"
#include "common/fleet/endpoint.h"
#include "preheat/v1/node_service.pb.h"

namespace grpc {
class Channel;
}

namespace preheat::client {

/// Nothing listens there, as opposed to a daemon that fails or times out.
class NoDaemon : public Error {
 public:
  explicit NoDaemon(const std::string& message) : Error(Fault::unavailable, message) {}
};

/// The daemon responded, with this error.
class ErrorResponse : public Error {
 public:
  using Error::Error;
};

/// Its release does not have the method.
class DaemonTooOld : public ErrorResponse {
 public:
  explicit DaemonTooOld(const std::string& message) : ErrorResponse(Fault::unavailable, message) {}
};

/// A call throws an ErrorResponse, or else an Error that says why there was no response.
class Connection {
 public:
  /// Through the socket in a run directory, whose owner must be root or this user. Throws NoDaemon.
  [[nodiscard]] static Connection local(const fs::path& run_directory);
  /// Over TCP, to the first endpoint that accepts. `name` is what its certificate must say.
  /// Messages do not name the node, so that those of many nodes can be folded.
  [[nodiscard]] static Connection remote(const std::string& name,
                                         const std::vector<Endpoint>& endpoints, const Route& route,
                                         Deadline deadline);

  /// The method is named by its request: GetStatusRequest calls GetStatus.
  template <typename Response>
  [[nodiscard]] Response call(const google::protobuf::Message& request, Deadline deadline) const {
    Response response;
    stream(request, response, deadline, [] {});
    return response;
  }

  /// Calls `received` each time that `response` has been filled. Ending the process cancels it, and
  /// so does `stop`.
  void stream(const google::protobuf::Message& request, google::protobuf::Message& response,
              Deadline deadline, const std::function<void()>& received,
              const std::stop_token& stop = {}) const;

 private:
  Connection(std::shared_ptr<grpc::Channel> channel, std::string name)
      : channel_(std::move(channel)), name_(std::move(name)) {}

  std::shared_ptr<grpc::Channel> channel_;
  std::string name_;
  /// Makes a call's MUNGE credential. Unset where something else identifies us.
  std::function<std::string(const google::protobuf::Message&)> credential_for_;
  bool has_client_certificate_ = false;
};

/// Keeps gRPC running between connections, and from logging what their errors say anyway.
class RemoteCalls {
 public:
  RemoteCalls();
  RemoteCalls(const RemoteCalls&) = delete;
  RemoteCalls& operator=(const RemoteCalls&) = delete;
  ~RemoteCalls();
};

/// $PREHEAT_RUN_DIR, or else the system's run directory and then this user's private one.
[[nodiscard]] std::vector<fs::path> run_directories();

/// The first of those in which a daemon listens. Throws NoDaemon.
[[nodiscard]] Connection connect_to_this_node();

}  // namespace preheat::client
