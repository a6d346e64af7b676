#include "daemon/rpc/connection_server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>
#include <grpcpp/server_posix.h>

#include "common/units.h"
#include "daemon/rpc/listener.h"
#include "daemon/rpc/service.h"

namespace preheat::daemon::rpc {

ConnectionServer::ConnectionServer(Node& node, Traffic& traffic, ServerLimits* limits)
    : guard_(node.config, traffic, Transport::unix_socket,
             [this](const auto&, const auto&) { return caller_.lock()->value(); }),
      service_(make_node_service(node, guard_)) {
  grpc::ServerBuilder builder;
  builder.RegisterService(service_.get());
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  if (limits != nullptr) {
    // An idle connection then holds one thread.
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 1);
    server_ = limits->start(builder);
  } else {
    builder.SetMaxReceiveMessageSize(static_cast<int>(mebibyte));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 16);
    server_ = builder.BuildAndStart();
  }
  if (!server_) fail(Fault::unavailable, "cannot start a gRPC server");
  server_->GetHealthCheckService()->SetServingStatus("preheat.v1.NodeService", true);
}

ConnectionServer::~ConnectionServer() {
  server_->Shutdown(std::chrono::system_clock::now() + 300ms);
}

void ConnectionServer::serve(Descriptor connection, Credentials caller) {
  *caller_.lock() = std::move(caller);
  socket_ = connection.get();
  inode_ = socket_inode(socket_);
  connected_at_ = Clock::now();
  grpc::AddInsecureChannelFromFd(server_.get(), connection.release());
}

bool ConnectionServer::is_connected() const { return socket_inode(socket_) == inode_; }

Clock::duration ConnectionServer::idle_time() const {
  return std::min(guard_.idle_time(), Clock::now() - connected_at_);
}

}  // namespace preheat::daemon::rpc
