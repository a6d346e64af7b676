#include "client/accept/network.h"

#include <algorithm>

#include "client/fleet/folding.h"
#include "common/benchmarks/definition.h"
#include "common/benchmarks/links.h"
#include "common/host_list.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

/// Other traffic can slow a network for longer than one run's own second measurement.
constexpr int max_runs = 3;
/// With the default tolerance, the floor is the 70% at which `bench links` calls a link slow.
constexpr double network_tolerance_factor = 3;

/// A node, a rail or a link that a run found slow.
struct Suspect {
  /// One, or a link's two: "gpu07", or "gpu07/gpu3".
  std::vector<std::string> ends;
  std::string text;
};

/// Latency depends on the route, so it counts only against an end that has it on every link.
bool is_route_latency(const v1::LinkFault& fault, const v1::LinkSurvey& survey) {
  if (fault.relative_bandwidth() < slow_link_bandwidth) return false;
  return fault.ends_size() != 1 || std::ranges::any_of(survey.links(), [&](const auto& link) {
           return (link.first() == fault.ends(0) || link.second() == fault.ends(0)) &&
                  link.figures().latency_seconds() <=
                      slow_link_latency * survey.typical().latency_seconds();
         });
}

std::vector<Suspect> suspects_in(const v1::BenchResult& result) {
  // There is one for each fault of a verified result, in the same order.
  const auto findings = definition_of(result.request()).findings(result);
  const auto& survey = result.link_survey();
  std::vector<Suspect> suspects;
  for (int index = 0; index < std::ssize(findings); ++index) {
    const auto& found = findings[index];
    const auto text = fmt::format("{}: {}, {}", found.label, found.subject, found.detail);
    if (result.request().benchmark() == v1::ALLREDUCE) {
      suspects.push_back({{result.allreduce().faults(index).host()}, text});
    } else if (const auto& fault = survey.faults(index); !is_route_latency(fault, survey)) {
      suspects.push_back({{fault.ends().begin(), fault.ends().end()}, text});
    }
  }
  return suspects;
}

/// A node that is barely slow may be named in one run, and only some of its links in the next.
std::vector<Suspect> recurring(std::vector<Suspect> now, const std::vector<Suspect>& before) {
  std::set<std::vector<std::string>> named;
  std::set<std::string> ends;
  for (const auto& suspect : before) {
    named.insert(suspect.ends);
    ends.insert(suspect.ends.begin(), suspect.ends.end());
  }
  std::erase_if(now, [&](const Suspect& suspect) {
    if (suspect.ends.size() == 1) return !ends.contains(suspect.ends[0]);
    return !named.contains(suspect.ends) &&
           std::ranges::none_of(suspect.ends, [&](auto& end) { return named.contains({end}); });
  });
  return now;
}

/// The nodes of one hardware.
class NetworkGroup {
 public:
  NetworkGroup(std::vector<NodeRecord*> members, std::span<NodeRecord> all,
               const Criteria& criteria, const NetworkRunner& runner)
      : members_(std::move(members)), all_(all), criteria_(criteria), runner_(runner) {
    for (auto* member : members_) by_host_[lower_case(member->host_name())] = member;
    for (auto* member : members_) by_host_[lower_case(without_port(member->name()))] = member;
  }

  void test() {
    // A node with a slow GPU is still a partner that helps to judge the others' links.
    run_part(Acceptance::LINKS);
    // But Slurm's prolog may refuse a job that asks for its GPUs, and a slow link holds up all.
    for (auto* member : members_) {
      if (member->is_rejected()) {
        member->skip_from(Acceptance::ALLREDUCE, "the node was rejected before", "repair it");
      }
    }
    run_part(Acceptance::ALLREDUCE);
    if (has_device_buffers_) run_part(Acceptance::GPU_LINKS);
  }

 private:
  /// Ranks give Slurm's name for their node, or else the kernel's, which may have a domain.
  [[nodiscard]] NodeRecord* owner_of(const std::string& end) const {
    const auto host = lower_case(end.substr(0, end.find('/')));
    auto found = by_host_.find(host);
    if (found == by_host_.end()) found = by_host_.find(host.substr(0, host.find('.')));
    return found == by_host_.end() ? nullptr : found->second;
  }

  void skip_all(Acceptance::Part part, const std::string& reason, const std::string& remedy) {
    for (auto* member : members_) member->skip_from(part, reason, remedy);
    members_.clear();
  }

  /// Nothing once the part has been skipped on all members.
  std::optional<v1::BenchResult> launch(Acceptance::Part part, bool is_repeat) {
    std::erase_if(members_, [&](const auto* member) { return !member->may_run(part); });
    if (runner_.is_interrupted()) skip_all(part, "interrupted", "run it again");
    if (members_.size() < 2) {
      skip_all(part, "no other node of its hardware could take part",
               "name two good nodes with --reference");
      return std::nullopt;
    }
    std::vector<std::string> hosts;
    auto bytes = gibibyte;
    for (const auto* member : members_) {
      hosts.push_back(without_port(member->name()));
      bytes = std::min(bytes, member->array_bytes());
    }
    const auto gpus = static_cast<unsigned>(members_[0]->node().gpus_size());
    runner_.progress(fmt::format("testing {} among {}{}", describe_part(part),
                                 describe_nodes(hosts), is_repeat ? " again" : ""));
    try {
      return runner_.run(hosts, request_for(part, bytes, runner_.on_host || gpus == 0), gpus);
    } catch (const Error& error) {
      if (runner_.is_interrupted()) skip_all(part, "interrupted", "run it again");
      skip_all(part, error.what(),
               fmt::format("get preheat bench {} -w to work on these nodes",
                           part == Acceptance::ALLREDUCE ? "allreduce"
                           : part == Acceptance::LINKS   ? "links"
                                                         : "links --gpus"));
    }
    return std::nullopt;
  }

  /// Takes the nodes that it names out of the group, so that the others can be tested without them.
  void add_wrong_answer(Acceptance::Part part, const v1::BenchResult& result) {
    const auto reason =
        fmt::format("a wrong answer in {}: {}", describe_part(part), result.failure());
    bool names_a_member = false;
    for (const auto& host : result.blamed_hosts()) {
      auto* member = owner_of(host);
      if (std::ranges::count(members_, member) == 0) continue;
      member->reject(describe_part(part), reason);
      member->skip_from(part, reason, "repair the node");
      std::erase(members_, member);
      names_a_member = true;
    }
    if (!names_a_member) skip_all(part, reason, "try fewer nodes at a time, to find its source");
  }

  void add_rates(Acceptance::Part part, const v1::BenchResult& result) {
    const auto& request = result.request();
    Acceptance::Rate rate;
    rate.set_part(part);
    rate.set_unit("B/s");
    rate.set_tolerance_factor(network_tolerance_factor);
    rate.set_joint(part == Acceptance::ALLREDUCE || members_.size() == 2);
    if (part == Acceptance::ALLREDUCE) {
      has_device_buffers_ = result.communication().buffers() == "device";
      rate.set_name("bus bandwidth");
      rate.set_setting(printable(
          fmt::format("{}, {} on {}, {} with {} buffers", format_bytes(request.largest_bytes()),
                      counted(result.ranks(), "rank"), counted(members_.size(), "node"),
                      result.communication().library(), result.communication().buffers())));
      rate.set_value(result.throughput_bytes_per_second());
      for (auto* member : members_) member->add_rate(rate);
      return;
    }
    // A slow adapter slows all of a node's links, and a slow partner only one.
    std::map<std::string, double> fastest;
    for (const auto& link : result.link_survey().links()) {
      for (const auto& end : {link.first(), link.second()}) {
        fastest[end] = std::max(fastest[end], link.figures().bytes_per_second());
      }
    }
    rate.set_name(request.between_gpus() ? "fastest link between GPUs" : "fastest link");
    rate.set_setting(format_bytes(request.message_bytes()) + " messages");
    for (const auto& [end, value] : fastest) {
      const auto slash = end.find('/');
      rate.set_device(slash == std::string::npos ? "" : printable("rail " + end.substr(slash + 1)));
      rate.set_value(value);
      if (auto* member = owner_of(end)) member->add_rate(rate);
    }
  }

  void judge(Acceptance::Part part, const std::vector<Suspect>& suspects) {
    for (auto* member : members_) reject_shortfalls(*member);
    for (const auto& [ends, text] : suspects) {
      auto* member = ends.size() == 1 ? owner_of(ends[0]) : nullptr;
      if (member != nullptr) member->reject(network_subject, text);
    }
    for (const auto& [ends, text] : suspects) {
      std::vector<NodeRecord*> owners(ends.size());
      std::ranges::transform(ends, owners.begin(), [&](auto& end) { return owner_of(end); });
      std::erase(owners, nullptr);
      const auto explains = [](const auto* each) { return each->is_rejected_for(network_subject); };
      if (std::ranges::any_of(owners, explains)) continue;
      for (auto* member : owners.empty() ? members_ : owners) {
        member->leave_undecided({part}, text + "; either end or a switch may cause it",
                                "check the route between them, and run it again");
      }
    }
  }

  void run_part(Acceptance::Part part) {
    std::vector<Suspect> suspects;
    for (int runs = 0; runs < max_runs;) {
      const auto result = launch(part, runs > 0);
      if (!result) return;
      if (!result->verified()) {
        add_wrong_answer(part, *result);
        continue;
      }
      add_rates(part, *result);
      set_floors(all_, criteria_);
      suspects = ++runs == 1 ? suspects_in(*result) : recurring(suspects_in(*result), suspects);
      const auto is_open = [&](const auto* member) { return has_shortfall(*member, part); };
      if (suspects.empty() && std::ranges::none_of(members_, is_open)) break;
    }
    judge(part, suspects);
  }

  std::vector<NodeRecord*> members_;
  std::span<NodeRecord> all_;
  const Criteria& criteria_;
  const NetworkRunner& runner_;
  std::map<std::string, NodeRecord*> by_host_;
  bool has_device_buffers_ = false;
};

}  // namespace

void skip_unless_schedulable(NodeRecord& record, const NodeState& state, bool has_reservation) {
  const auto skip = [&](const std::string& reason, const std::string& remedy) {
    record.skip_from(Acceptance::LINKS, reason, remedy);
  };
  const auto described = "its state in Slurm is " + state.state;
  const bool is_reserved = state.has("reserved") || state.has("maintenance");
  if (state.state.empty()) {
    skip("Slurm does not know the node", "add it to Slurm, or give --launcher mpirun");
  } else if (state.is_out() || state.is_in_transition()) {
    skip(described, "resume it in a reservation and give --reservation, or give --launcher mpirun");
  } else if (state.has("allocated") || state.has("mixed")) {
    skip(described, "reserve it, wait until it is idle, and give --reservation");
  } else if (!has_reservation && is_reserved) {
    skip(described, "give --reservation");
  } else if (has_reservation && !is_reserved) {
    skip("it is in no reservation", "add it to the one that --reservation names");
  }
}

void test_network(std::span<NodeRecord> records, const Criteria& criteria,
                  const NetworkRunner& runner) {
  std::map<std::string, std::vector<NodeRecord*>> groups;
  for (auto& record : records) {
    if (record.may_run(Acceptance::LINKS)) groups[record.node().hardware()].push_back(&record);
  }
  for (auto& [hardware, members] : groups) {
    if (std::ranges::all_of(members, &NodeRecord::is_reference)) {
      for (auto* member : members) {
        member->skip_from(Acceptance::LINKS, "no node under test could take part", "");
      }
    } else {
      NetworkGroup(std::move(members), records, criteria, runner).test();
    }
  }
}

}  // namespace preheat::client
