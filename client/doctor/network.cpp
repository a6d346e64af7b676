#include "client/doctor/network.h"

#include "client/rpc/connection.h"
#include "common/fleet/munge_credential.h"
#include "common/run_directory.h"

namespace preheat::client::doctor {
namespace {

constexpr Topic munge{"munge"};
constexpr Topic fleet{"fleet"};

/// A listener on all addresses is called on the loopback address.
std::string host_to_call(std::string_view listen) {
  const auto host = listen.substr(0, listen.rfind(':'));
  if (host.empty() || host == "0.0.0.0") return "127.0.0.1";
  if (host == "[::]") return "::1";
  return std::string(host.starts_with('[') ? host.substr(1, host.size() - 2) : host);
}

bool needs_munge(const NodeFacts& known) {
  const auto& config = known.config();
  return (!config.fleet_listen().empty() && !config.fleet_takes_certificates()) ||
         known.slurm().options().uses_munge();
}

}  // namespace

Finding judge_munge(const NodeFacts& known, std::string_view failure) {
  if (failure.empty()) return munge.ok("munged makes credentials and accepts them");
  return munge.fault(
      failure,
      known.config().fleet_listen().empty()
          ? "systemctl restart munge"
          : "systemctl restart munge; or set munge_socket under [fleet], if it listens elsewhere");
}

Findings diagnose_munge(NodeFacts& known) {
  if (!needs_munge(known)) {
    if (!known.config().is_known()) return {munge.could_not_tell(config_is_unknown)};
    return {munge.skipped("neither Slurm nor a listener under [fleet] needs it here")};
  }
  try {
    const auto socket =
        known.config().fleet_listen().empty()
            ? known.slurm().options().munge_socket()
            : find_route(
                  {.port = 1, .tls_authority_file = "off", .tls_client_certificate_file = "off"})
                  .munge_socket;
    const v1::GetStatusRequest request;
    std::ignore = decode_credential(encode_credential(request, "", socket), request, socket);
  } catch (const Error& error) {
    return {judge_munge(known, error.what())};
  }
  return {judge_munge(known, "")};
}

Finding judge_listener(std::string_view address, std::string_view failure) {
  if (failure.empty()) return fleet.ok(fmt::format("preheatd responds on {}", address));
  const auto detail = fmt::format("calling {}: {}", address, failure);
  const auto mentions = [&](const char* word) { return failure.find(word) != failure.npos; };
  if (mentions("another name")) {
    return fleet.could_not_tell(detail, "try the name that clients use: preheat status -w NAME");
  }
  if (mentions("MUNGE") || mentions("munged")) {
    return fleet.fault(detail, "check that munged runs, and that preheatd may reach its socket");
  }
  return fleet.fault(detail, "check the keys under [fleet], and then: systemctl reload preheatd");
}

Findings diagnose_fleet(NodeFacts& known) {
  const auto& listen = known.config().fleet_listen();
  if (!known.config().is_known()) return {fleet.could_not_tell(config_is_unknown)};
  if (listen.empty())
    return {fleet.skipped("listen is off under [fleet], so -w cannot reach this node")};
  if (!known.daemon().has_status() || known.daemon().is_private()) {
    return {fleet.skipped("no daemon responds here")};
  }
  if (listen.ends_with(":0")) return {fleet.skipped("the port is chosen at each start")};
  bool is_anonymous = false;
  try {
    const auto deadline = deadline_of(known);
    auto route = find_route({.port = parse_port(listen.substr(listen.rfind(':') + 1))});
    is_anonymous = route.uses_munge && !needs_munge(known);
    if (is_anonymous) route.uses_munge = false;
    const auto endpoints = resolve(host_to_call(listen), route.port, deadline);
    if (endpoints.empty()) return {judge_listener(listen, "the name has no address")};
    const RemoteCalls session;
    // The cheapest call that anybody may make.
    v1::ListHistoryRequest request;
    request.set_limit(1);
    std::ignore = Connection::remote(short_host_name(), endpoints, route, deadline)
                      .call<v1::ListHistoryResponse>(request, deadline);
  } catch (const Error& error) {
    // Without MUNGE and a certificate of our own, a refusal is the right response.
    if (!is_anonymous || error.fault() != Fault::denied) {
      return {judge_listener(listen, error.what())};
    }
  }
  return {judge_listener(listen, "")};
}

}  // namespace preheat::client::doctor
