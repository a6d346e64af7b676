#include "client/fleet/fleet.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "client/fleet/slurm.h"
#include "common/fleet/munge_credential.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

/// Finds nodes by the name service, and by Slurm's NodeAddr where that does not know a name.
class Directory {
 public:
  explicit Directory(const Route& route) : route_(route) {}

  [[nodiscard]] Connection connect(const std::string& node, Deadline deadline) {
    const auto colon = node.find(':');
    const auto port = colon == std::string::npos ? route_.port : parse_port(node.substr(colon + 1));
    auto name = node.substr(0, colon);
    auto endpoints = resolve(name, port, deadline);
    if (endpoints.empty()) {
      name = slurm_address(name, deadline);
      endpoints = resolve(name, port, deadline);
    }
    if (endpoints.empty()) fail(Fault::unavailable, "its NodeAddr has no address");
    return Connection::remote(name, endpoints, route_, deadline);
  }

 private:
  std::string slurm_address(const std::string& name, Deadline deadline) {
    std::call_once(asked_slurm_, [&] {
      try {
        if (slurm_is_installed()) slurm_nodes_ = list_slurm_nodes(deadline);
      } catch (const Error& error) {
        slurm_error_ = fmt::format(" ({})", error.what());
      }
    });
    const auto found = slurm_nodes_.find(lower_case(name));
    if (found == slurm_nodes_.end()) fail(Fault::unavailable, "unknown name{}", slurm_error_);
    return found->second.address;
  }

  const Route& route_;
  std::once_flag asked_slurm_;
  SlurmNodes slurm_nodes_;
  std::string slurm_error_;
};

v1::Unanswered unanswered_for(const std::string& node, const Error& error) {
  v1::Unanswered entry;
  entry.set_node(node);
  entry.set_reason(printable(error.what()));
  if (error.fault() == Fault::not_found) {
    entry.set_kind(v1::Unanswered::NOT_FOUND);
  } else if (preheat::exit_status_of(error) == ExitStatus::bad_input) {
    entry.set_kind(v1::Unanswered::REFUSED);
  }
  entry.set_responded(entry.kind() != v1::Unanswered::KIND_UNSPECIFIED ||
                      dynamic_cast<const ErrorResponse*>(&error) != nullptr);
  return entry;
}

Clock::duration parse_timeout(std::string_view text) {
  const auto timeout = parse_duration(text);
  if (timeout < 100ms || timeout > 24h) {
    fail(Fault::bad_input, "\"{}\" is not from 100ms to 24h", text);
  }
  return timeout;
}

}  // namespace

std::vector<Command::Option> Fleet::with_options(std::vector<Command::Option> options) {
  nodes_.add_options(options);
  options.insert(
      options.end(),
      {{"--timeout", "DURATION", "How long to wait for a node. Default: 5s",
        [this](auto text) { timeout_ = parse_timeout(text); }},
       {"--fanout", "N", "With -w: how many nodes to ask at once. Default: 64",
        [this](auto text) { fanout_ = parse_count_up_to(text, 512); }},
       {"--port", "PORT", "With -w: the nodes' port. Default: as configured, or 9747",
        [this](auto text) { route_flags_.port = parse_port(text); }},
       {"--tls-authority", "FILE", "With -w: use TLS and trust these certificates; or off",
        [this](auto text) { route_flags_.tls_authority_file = std::string(trim(text)); }},
       {"--tls-client-certificate", "FILE", "With -w: identifies you in place of MUNGE; or off",
        [this](auto text) { route_flags_.tls_client_certificate_file = std::string(trim(text)); }},
       {"--tls-client-key", "FILE", "With -w: its key. Default: in the same file",
        [this](auto text) { route_flags_.tls_client_key_file = std::string(trim(text)); }}});
  return options;
}

std::vector<v1::Unanswered> Fleet::visit(const Visitor& visitor) const {
  const auto& names = hosts();
  // Counted from here, so that dead nodes late in the list do not add to the wait.
  const auto common_deadline = after(timeout_);
  const auto route = find_route(route_flags_);
  // A missing munged is then reported once, and not for each node.
  if (route.uses_munge) std::ignore = encode_credential(v1::Warrant(), "", route.munge_socket);

  Directory directory(route);
  std::vector<std::optional<v1::Unanswered>> failures(names.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (auto index = next++; index < names.size(); index = next++) {
      const auto deadline = std::max(common_deadline, after(timeout_ / 2));
      try {
        visitor(index, directory.connect(names[index], deadline), deadline);
      } catch (const Error& error) {
        failures[index] = unanswered_for(names[index], error);
      }
    }
  };
  const RemoteCalls session;
  std::vector<std::future<void>> workers(std::min(fanout_, names.size()));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();

  std::vector<v1::Unanswered> unanswered;
  for (auto& failure : failures) {
    if (failure) unanswered.push_back(*std::move(failure));
  }
  return unanswered;
}

ExitStatus exit_status_of(const std::vector<v1::Unanswered>& unanswered) {
  if (unanswered.empty()) return ExitStatus::good;
  const bool some_failed =
      std::ranges::count(unanswered, v1::Unanswered::KIND_UNSPECIFIED, &v1::Unanswered::kind) > 0;
  return some_failed ? ExitStatus::could_not_tell : ExitStatus::bad_input;
}

}  // namespace preheat::client
