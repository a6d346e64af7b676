/// Sends one request to every node that a command line selects.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/fleet/node_selection.h"
#include "client/rpc/connection.h"
#include "client/rpc/route.h"
#include "common/command_line.h"
#include "preheat/v1/fleet.pb.h"

namespace preheat::client {

/// Both lists are in the order of the host list.
template <typename Response>
struct Responses {
  struct NodeResponse {
    std::string node;
    Response response;
  };
  std::vector<NodeResponse> responded;
  std::vector<v1::Unanswered> unanswered;
};

class Fleet {
 public:
  /// A command's own options, then those that select nodes and say how they are reached. The fleet
  /// must outlive the parsing.
  [[nodiscard]] std::vector<Command::Option> with_options(std::vector<Command::Option> options);

  /// Unless nodes are named, a command is about this node.
  [[nodiscard]] bool is_named() const { return nodes_.is_named(); }
  [[nodiscard]] const std::vector<std::string>& hosts() const { return nodes_.hosts(); }
  void set_hosts(std::vector<std::string> hosts) { nodes_.set_hosts(std::move(hosts)); }

  [[nodiscard]] const std::vector<std::string>& partitions() const { return nodes_.partitions(); }
  void set_fanout(std::size_t nodes) { fanout_ = nodes; }

  /// A node must be reached within the time-out, and then has `working_time` more to respond.
  /// Throws only for a local error, which would be the same for every node.
  template <typename Response>
  [[nodiscard]] Responses<Response> ask(const google::protobuf::Message& request,
                                        Clock::duration working_time = {}) const {
    return collect<Response>([&](const Connection& node, Deadline deadline) {
      return node.call<Response>(request, deadline + working_time);
    });
  }

  /// The same for what `read` makes of each node.
  template <typename Response, typename Read>
  [[nodiscard]] Responses<Response> collect(const Read& read) const {
    std::vector<std::optional<Response>> responses(hosts().size());
    Responses<Response> answers;
    answers.unanswered = visit([&](std::size_t index, const Connection& node, Deadline deadline) {
      responses[index] = read(node, deadline);
    });
    for (std::size_t index = 0; index < hosts().size(); ++index) {
      if (responses[index])
        answers.responded.push_back({hosts()[index], *std::move(responses[index])});
    }
    return answers;
  }

  using Visitor = std::function<void(std::size_t index, const Connection&, Deadline)>;
  /// Calls `visitor` for each host, from several threads. What it throws is that host's reason.
  [[nodiscard]] std::vector<v1::Unanswered> visit(const Visitor& visitor) const;

 private:
  NodeSelection nodes_{NodeSelection::Purpose::call};
  RouteFlags route_flags_;
  Clock::duration timeout_ = std::chrono::seconds(5);
  std::size_t fanout_ = 64;
};

/// Good when there are none, bad input when each refused the request, and else could not tell.
[[nodiscard]] ExitStatus exit_status_of(const std::vector<v1::Unanswered>& unanswered);

}  // namespace preheat::client
