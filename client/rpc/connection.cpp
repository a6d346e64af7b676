#include "client/rpc/connection.h"

#include <absl/synchronization/mutex.h>
#include <sys/socket.h>
#include <unistd.h>

#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#if __has_include(<grpcpp/version_info.h>)
#include <grpcpp/version_info.h>
#endif
#if GRPC_CPP_VERSION_MINOR >= 65
#include <absl/log/globals.h>
#endif

#include "common/fleet/munge_credential.h"
#include "common/process.h"
#include "common/root_socket.h"
#include "common/text.h"

namespace preheat::client {
namespace {

constexpr int largest_response = 256 << 20;

/// gRPC's message is a chain of causes, of which the last is the useful one.
std::string describe_failure_to_connect(const std::string& message, bool has_client_certificate) {
  const auto cause = message.substr(message.rfind(": ") + 2);
  if (cause == "Connection refused") {
    return "connection refused; is preheatd running, with listen set under [fleet]?";
  }
  if (lower_case(message).find("handshake") != std::string::npos) {
    return "the TLS handshake failed; does the node use TLS, with a certificate that we trust?";
  }
  if (message.find("peer certificate") != std::string::npos) {
    return "its TLS certificate is for another name";
  }
  // In TLS 1.3 the client's handshake is over before the server looks at its certificate.
  const bool was_closed = cause == "Socket closed" || cause == "Connection reset by peer";
  if (was_closed && has_client_certificate) {
    return "it closed the connection; is our client certificate from its tls_client_authority?";
  }
  if (was_closed) {
    return "it closed the connection; if it uses TLS, give --tls-authority";
  }
  return "cannot connect: " + cause;
}

std::chrono::system_clock::time_point wall_time_of(Deadline deadline) {
  return std::chrono::system_clock::now() + std::chrono::milliseconds(milliseconds_until(deadline));
}

std::shared_ptr<grpc::Channel> channel_to(const std::string& name, const Endpoint& endpoint,
                                          const Route& route) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(largest_response);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // Login nodes often have $https_proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);     // A credential is valid once.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Ends a long call to a node that has crashed. A daemon refuses pings less than 5 minutes apart.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 310'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  auto credentials = grpc::InsecureChannelCredentials();
  if (!route.tls_authority.empty()) {
    const auto own = route.client_certificate.value_or(TlsFiles());
    credentials = grpc::SslCredentials({.pem_root_certs = route.tls_authority,
                                        .pem_private_key = own.key,
                                        .pem_cert_chain = own.certificate});
    arguments.SetSslTargetNameOverride(name);
  }
  const auto address = endpoint.text();
  return grpc::CreateCustomChannel((address.starts_with('[') ? "ipv6:" : "ipv4:") + address,
                                   credentials, arguments);
}

/// Ready or failed, unless the deadline comes first.
grpc_connectivity_state settle(grpc::Channel& channel, Deadline deadline) {
  auto state = channel.GetState(/*try_to_connect=*/true);
  while (state != GRPC_CHANNEL_READY && state != GRPC_CHANNEL_TRANSIENT_FAILURE &&
         channel.WaitForStateChange(state, wall_time_of(deadline))) {
    state = channel.GetState(/*try_to_connect=*/true);
  }
  return state;
}

[[noreturn]] void report(const grpc::Status& status, const std::string& name,
                         bool has_client_certificate) {
  const auto message = printable(status.error_message());
  if (status.error_code() == grpc::UNAVAILABLE && message.starts_with("failed to connect") &&
      message.find(": ") != std::string::npos) {
    throw Error(Fault::unavailable, describe_failure_to_connect(message, has_client_certificate));
  }
  switch (status.error_code()) {
    case grpc::INVALID_ARGUMENT: throw ErrorResponse(Fault::bad_input, message);
    case grpc::UNAUTHENTICATED:
    case grpc::PERMISSION_DENIED: throw ErrorResponse(Fault::denied, message);
    case grpc::NOT_FOUND: throw ErrorResponse(Fault::not_found, message);
    case grpc::RESOURCE_EXHAUSTED: throw ErrorResponse(Fault::busy, message);
    case grpc::FAILED_PRECONDITION: throw ErrorResponse(Fault::unavailable, message);
    case grpc::DEADLINE_EXCEEDED: fail(Fault::unavailable, "{} timed out", name);
    case grpc::UNIMPLEMENTED:
      throw DaemonTooOld(name + " is too old for this command; upgrade and restart it");
    case grpc::INTERNAL: throw ErrorResponse(Fault::unavailable, name + " failed: " + message);
    default: fail(Fault::unavailable, "lost the connection to {}: {}", name, message);
  }
}

std::string method_of(const google::protobuf::Message& request) {
  const std::string type(request.GetDescriptor()->name());
  return "/preheat.v1.NodeService/" + type.substr(0, type.rfind("Request"));
}

}  // namespace

Connection Connection::local(const fs::path& run_directory) {
  const auto shared_address = socket_address(run_directory);
  const std::string path = socket_path(run_directory);
  // Not blocking, since a frozen daemon's queue of connections may be full.
  Descriptor link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const auto reach = [&](const sockaddr_un& address) {
    return connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  };
  if (!(geteuid() == 0 && reach(root_socket_address(run_directory))) && !reach(shared_address)) {
    if (errno == ENOENT || errno == ECONNREFUSED) {
      throw NoDaemon(fmt::format("no preheatd is running at {}", run_directory.string()));
    }
    fail_errno("cannot reach preheatd at {}", path);
  }
  // A daemon says from where jobs load code, so another user's must not be trusted.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      (peer.uid != 0 && peer.uid != geteuid())) {
    fail(Fault::denied, "{} is served by uid {}, who is neither root nor you", path, peer.uid);
  }
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(largest_response);
  return {grpc::CreateCustomInsecureChannelFromFd("preheatd", link.release(), arguments),
          "preheatd at " + run_directory.string()};
}

Connection Connection::remote(const std::string& name, const std::vector<Endpoint>& endpoints,
                              const Route& route, Deadline deadline) {
  for (std::size_t index = 0;; ++index) {
    const auto& endpoint = endpoints.at(index);
    const int untried = static_cast<int>(endpoints.size() - index);
    Connection connection(channel_to(name, endpoint, route), "preheatd");
    const auto state = settle(*connection.channel_, after((deadline - Clock::now()) / untried));
    if (state != GRPC_CHANNEL_READY && untried > 1) continue;
    if (state != GRPC_CHANNEL_READY && state != GRPC_CHANNEL_TRANSIENT_FAILURE) {
      fail(Fault::unavailable, "preheatd timed out");
    }
    // Only a call on a failed channel tells why it failed.
    if (route.uses_munge) {
      connection.credential_for_ = [target = endpoint.target(),
                                    socket = route.munge_socket](const auto& request) {
        return encode_credential(request, target, socket);
      };
    }
    connection.has_client_certificate_ = route.client_certificate.has_value();
    return connection;
  }
}

RemoteCalls::RemoteCalls() {
  // Debian builds Abseil with its deadlock detector on, which takes a global lock for each mutex.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc_init();
  if (!environment_variable("GRPC_VERBOSITY").empty()) return;
#if GRPC_CPP_VERSION_MINOR >= 65
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
#else
  gpr_set_log_function([](gpr_log_func_args*) {});
#endif
}

RemoteCalls::~RemoteCalls() { grpc_shutdown(); }

void Connection::stream(const google::protobuf::Message& request,
                        google::protobuf::Message& response, Deadline deadline,
                        const std::function<void()>& received, const std::stop_token& stop) const {
  grpc::ClientContext context;
  const std::stop_callback cancel(stop, [&context] { context.TryCancel(); });
  if (deadline != Deadline::max()) context.set_deadline(wall_time_of(deadline));
  if (credential_for_) context.AddMetadata(credential_header, credential_for_(request));
  // On the wire, a plain call is a stream of one response.
  grpc::CompletionQueue queue;
  const auto succeeded = [&queue] {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  };
  grpc::TemplatedGenericStub<google::protobuf::Message, google::protobuf::Message> stub(channel_);
  const auto exchange = stub.PrepareCall(&context, method_of(request), &queue);
  exchange->StartCall(&queue);
  if (succeeded()) {
    exchange->WriteLast(request, {}, &queue);
    succeeded();  // If it did not, the status says why.
    for (exchange->Read(&response, &queue); succeeded(); exchange->Read(&response, &queue))
      received();
  }
  grpc::Status status;
  exchange->Finish(&status, &queue);
  succeeded();
  if (!status.ok()) report(status, name_, has_client_certificate_);
}

std::vector<fs::path> run_directories() {
  if (const auto named = environment_variable("PREHEAT_RUN_DIR"); !named.empty()) {
    return {fs::absolute(named)};
  }
  return {system_run_directory, private_run_directory(geteuid())};
}

Connection connect_to_this_node() {
  const auto directories = run_directories();
  for (const auto& directory : directories) {
    try {
      return Connection::local(directory);
    } catch (const NoDaemon&) {
      // Then perhaps in the next.
    }
  }
  throw NoDaemon(fmt::format("no preheatd is running at {}; start one, or set PREHEAT_RUN_DIR",
                             directories.front().string()));
}

}  // namespace preheat::client
