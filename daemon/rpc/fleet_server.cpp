#include "daemon/rpc/fleet_server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <thread>

#include <grpcpp/ext/health_check_service_server_builder_option.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "common/fleet/endpoint.h"
#include "common/fleet/tls_files.h"
#include "common/text.h"
#include "daemon/base/log.h"
#include "daemon/rpc/listener.h"
#include "daemon/rpc/network_callers.h"
#include "daemon/rpc/server_limits.h"
#include "daemon/rpc/service.h"
#include "daemon/rpc/tcp_connections.h"

namespace preheat::daemon::rpc {
namespace {

/// More threads than one user's calls can take.
constexpr ServerLimits::Settings network_settings{.threads = Traffic::max_calls_per_user + 32,
                                                  .request_bytes = 16 * kibibyte,
                                                  .calls_per_connection = 4};

void set_network_options(grpc::ServerBuilder& builder) {
  builder.SetOption(std::make_unique<grpc::HealthCheckServiceServerBuilderOption>(nullptr));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 60'000);
  // Ends the calls of a client whose machine has gone away.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
}

std::shared_ptr<grpc::ServerCredentials> credentials_for(const FleetConfig& config) {
  if (config.tls_certificate.empty()) return grpc::InsecureServerCredentials();
  auto files = read_tls_files(config.tls_certificate, config.tls_key);
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({std::move(files.key), std::move(files.certificate)});
  if (!config.tls_client_authority.empty()) {
    options.pem_root_certs = read_tls_authority(config.tls_client_authority);
    // A client may still come without one, and use MUNGE.
    options.client_certificate_request = GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  return grpc::SslServerCredentials(options);
}

Descriptor listen_on(const std::string& address) {
  const auto colon = address.rfind(':');
  const auto host =
      address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  const auto port = parse_number<std::uint16_t>(address.substr(colon + 1)).value_or(0);
  const auto endpoints = resolve(host, port, after(10s));
  if (endpoints.empty()) fail(Fault::bad_input, "cannot listen on {}: unknown name", address);
  const auto& endpoint = endpoints.front();
  Descriptor listener(
      socket(endpoint.address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  // Accepted sockets inherit this one.
  setsockopt(listener.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (bind(listener.get(), endpoint.raw(), endpoint.size) != 0 ||
      listen(listener.get(), listen_backlog) != 0) {
    fail_errno("cannot listen on {}", address);
  }
  return listener;
}

}  // namespace

class FleetServer::Parts {
 public:
  explicit Parts(Node& node)
      : config_(node.config),
        guard_(config_, traffic_, Transport::network,
               [this](const auto& context, const auto& request) {
                 return callers_.identify(context, request);
               }),
        service_(make_node_service(node, guard_)),
        listener_(listen_on(config_.fleet.listen)),
        stop_(make_pipe()) {
    grpc::ServerBuilder builder;
    builder.RegisterService(service_.get());
    set_network_options(builder);
    acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        credentials_for(config_.fleet));
    server_ = limits_.start(builder);
    if (!server_) fail(Fault::unavailable, "cannot start the gRPC server for the fleet");
    Endpoint bound;
    getsockname(listener_.get(), bound.raw(), &bound.size);
    log_info("serving the fleet on {}, {} TLS", bound.text(),
             config_.fleet.tls_certificate.empty() ? "without" : "with");
    thread_ = std::thread([this] { accept_all(); });
  }

  ~Parts() {
    stop_.writer = {};
    thread_.join();
    listener_ = {};
    server_->Shutdown(std::chrono::system_clock::now() + 300ms);
  }

  [[nodiscard]] Clock::duration idle_time() const { return guard_.idle_time(); }

 private:
  void accept_all() {
    std::array<pollfd, 2> watched{{{listener_.get(), POLLIN, 0}, {stop_.reader.get(), POLLIN, 0}}};
    while (watched[1].revents == 0) {
      poll(watched.data(), watched.size(), milliseconds_until(connections_.close_overdue()));
      const int socket = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      if (socket >= 0) {
        connections_.admit(socket);
        grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection{
            .listener_fd = listener_.get(), .fd = socket};
        acceptor_->HandleNewConnection(&connection);
      } else if (errno != EAGAIN) {
        std::this_thread::sleep_for(10ms);  // Out of descriptors, we would spin.
      }
    }
  }

  const Config& config_;
  TcpConnections connections_;
  NetworkCallers callers_{config_, connections_};
  Traffic traffic_;
  ServerLimits limits_{network_settings};
  CallGuard guard_;
  std::shared_ptr<grpc::Service> service_;
  Descriptor listener_;
  Pipe stop_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::Server> server_;
  std::thread thread_;
};

FleetServer::FleetServer(Node& node) : parts_(std::make_unique<Parts>(node)) {}

FleetServer::~FleetServer() = default;

Clock::duration FleetServer::idle_time() const { return parts_->idle_time(); }

}  // namespace preheat::daemon::rpc
