#include "daemon/rpc/network_callers.h"

#include <grpc/grpc_security_constants.h>

#include "common/error.h"
#include "common/fleet/munge_credential.h"
#include "common/text.h"
#include "daemon/base/children.h"

namespace preheat::daemon::rpc {
namespace {

/// Less than the client's default --timeout, so that the caller sees why the call failed.
constexpr auto account_lookup_timeout = std::chrono::seconds(3);

AccountLookups::Account look_up_account(const std::string& user) {
  const auto ids = probe_account(user, account_lookup_timeout);
  if (!ids.has_uid()) return std::nullopt;
  return Credentials{
      .uid = ids.uid(), .gid = ids.gid(), .groups = {ids.groups().begin(), ids.groups().end()}};
}

/// The handshake has verified the certificate, if there is one.
std::string certified_name(const grpc::ServerContext& context) {
  const auto peer = context.auth_context();
  if (!peer || peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty()) {
    fail(Fault::denied, "the call carries no MUNGE credential and no client certificate");
  }
  const auto names = peer->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
  if (names.size() != 1 || names.front().empty()) {
    fail(Fault::denied, "the client certificate needs the user's name as its common name (CN)");
  }
  return {names.front().data(), names.front().size()};
}

}  // namespace

NetworkCallers::NetworkCallers(const Config& config, TcpConnections& connections)
    : config_(config), connections_(connections), accounts_(look_up_account) {}

Credentials NetworkCallers::identify(const grpc::ServerContext& context,
                                     const google::protobuf::Message& request) {
  const auto found = context.client_metadata().find(credential_header);
  if (found != context.client_metadata().end()) {
    return identify_by_munge(context, {found->second.data(), found->second.size()}, request);
  }
  if (config_.fleet.tls_client_authority.empty()) {
    fail(Fault::denied,
         "the call carries no MUNGE credential, and client certificates need "
         "tls_client_authority under the node's [fleet]");
  }
  return identify_by_certificate(context);
}

Credentials NetworkCallers::identify_by_munge(const grpc::ServerContext& context,
                                              const std::string& credential,
                                              const google::protobuf::Message& request) {
  const auto decoded = [&] {
    // Slurm needs munged too, so a flood here gets one of its threads at most.
    const std::scoped_lock turn(decoding_);
    if (context.IsCancelled()) fail(Fault::unavailable, "the call was cancelled");
    return decode_credential(credential, request, config_.fleet.munge_socket);
  }();
  connections_.authenticate(context.peer(), decoded.target, decoded.uid);
  Credentials credentials{.uid = decoded.uid, .gid = decoded.gid};
  // MUNGE proves only the primary group.
  if (config_.operators_group && decoded.uid != 0) {
    if (auto account = accounts_.find(std::to_string(decoded.uid))) {
      credentials.groups = std::move(account->groups);
    }
  }
  return credentials;
}

Credentials NetworkCallers::identify_by_certificate(const grpc::ServerContext& context) {
  const auto name = certified_name(context);
  AccountLookups::Account account;
  if (name == "root") {
    account = Credentials{.uid = 0, .gid = 0};  // Even when the directory service hangs.
  } else if (name == printable(name) && !parse_number<uid_t>(name)) {
    // A look-up would end the name at a NUL, and take a number for a uid.
    account = accounts_.find(name);
  }
  if (!account) {
    fail(Fault::denied, "the client certificate is for \"{}\", who is no user of this node",
         printable(name));
  }
  connections_.authenticate(context.peer(), std::nullopt, account->uid);
  return *std::move(account);
}

}  // namespace preheat::daemon::rpc
