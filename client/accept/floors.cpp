#include "client/accept/floors.h"

#include <algorithm>

#include "client/report/results.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using Medians = std::map<RateKind, double>;

/// Of the kinds that at least `min_nodes` of the nodes have.
Medians medians_of(const std::vector<const Acceptance::Node*>& nodes, std::size_t min_nodes,
                   bool with_joint_rates) {
  std::map<RateKind, std::pair<std::vector<double>, std::set<const Acceptance::Node*>>> pools;
  for (const auto* node : nodes) {
    for (const auto& rate : node->rates()) {
      if (rate.joint() && !with_joint_rates) continue;
      auto& [values, owners] = pools[kind_of_rate(*node, rate)];
      values.push_back(rate.value());
      owners.insert(node);
    }
  }
  Medians medians;
  for (auto& [kind, pool] : pools) {
    if (pool.second.size() >= min_nodes) medians[kind] = median_of(std::move(pool.first));
  }
  return medians;
}

/// It completed its burn-in, and nothing was found or left open there.
bool is_sound(const Acceptance::Node& node) {
  return node.reasons().empty() && node.rounds() > 0 &&
         !lists_part(node.skipped(), Acceptance::STENCIL) &&
         std::ranges::none_of(node.rates(), [](const auto& rate) {
           return !rate.joint() && (falls_short(rate) || rate.value() < rate.check_floor());
         });
}

std::string describe_low_rate(const Acceptance::Rate& rate) {
  return fmt::format("{} {}, expected {} or more ({} {} {})", rate.name(),
                     format_rate(rate.value(), rate.unit()), format_rate(rate.floor(), rate.unit()),
                     describe_basis(rate.basis()),
                     rate.basis() == Acceptance::SAVED_RESULT ? "has" : "reach",
                     format_rate(rate.reference(), rate.unit()));
}

/// Shortfalls that do not reject the node.
void note_open_shortfalls(NodeRecord& record) {
  for (const auto& rate : record.node().rates()) {
    if (!falls_short(rate)) continue;
    if (rate.joint()) {
      record.leave_undecided({rate.part()}, describe_low_rate(rate) + "; no one node stands out",
                             "try it with two good nodes as --reference, and check the switches");
    } else if (rate.measurements() < 2) {
      record.leave_undecided({rate.part()}, "measured only once: " + describe_low_rate(rate),
                             "run it again");
    }
  }
}

/// Parts that ran, and whose rates were not held against what the operator asked for.
void note_missing_comparisons(NodeRecord& record, bool has_named_basis) {
  const auto& node = record.node();
  std::vector<Acceptance::Part> uncompared;
  for (const auto part : required_parts) {
    if (!record.may_run(part)) continue;
    const auto any_rate = [&](const auto& holds) {
      return std::ranges::any_of(
          node.rates(), [&](const auto& rate) { return rate.part() == part && holds(rate); });
    };
    const auto least = has_named_basis ? Acceptance::REFERENCE_NODES : Acceptance::OTHER_NODES;
    if (!any_rate([](const auto&) { return true; })) {
      record.leave_undecided({part}, "it gave no rate for this node", "run it again");
    } else if (record.is_reference()) {
      continue;
    } else if (is_burn_in(part) && !any_rate([&](auto& rate) { return rate.basis() >= least; })) {
      uncompared.push_back(part);
    } else if (part == Acceptance::LINKS &&
               !any_rate([](auto& rate) { return rate.has_floor(); })) {
      record.leave_undecided({part}, "two nodes have one link, and nothing to hold it against",
                             "add a third node, or give --reference or --against");
    }
  }
  record.leave_undecided(
      uncompared,
      fmt::format(fmt::runtime(has_named_basis ? "no good reference node or saved node has {}"
                                               : "no other node with {} was measured"),
                  node.hardware()),
      "give --reference or --against with the same hardware");
}

}  // namespace

RateKind kind_of_rate(const Acceptance::Node& node, const Acceptance::Rate& rate) {
  return {node.hardware(), rate.part(), rate.name(), rate.setting()};
}

std::vector<const Acceptance::Node*> sound_nodes(const Acceptance& saved) {
  std::vector<const Acceptance::Node*> nodes;
  for (const auto* list : {&saved.nodes(), &saved.references()}) {
    for (const auto& node : *list) {
      if (is_sound(node) && !node.rates().empty()) nodes.push_back(&node);
    }
  }
  return nodes;
}

void require_usable_basis(std::span<const NodeRecord> records, const Criteria& criteria) {
  std::set<std::string> ours;
  std::set<std::string> theirs;
  std::string trouble;
  for (const auto& record : records) {
    const auto& node = record.node();
    if (!record.is_reference()) {
      if (!node.hardware().empty()) ours.insert(node.hardware());
    } else if (record.may_run(Acceptance::DEEP_CHECK)) {
      theirs.insert(node.hardware());
    } else {
      trouble = fmt::format("{}: {}", node.name(), node.skipped().rbegin()->reason());
    }
  }
  if (criteria.saved) {
    for (const auto* node : sound_nodes(*criteria.saved)) theirs.insert(node->hardware());
  }
  if (theirs.empty() && !trouble.empty()) {
    fail(Fault::unavailable, "no reference node can run; {}", trouble);
  }
  const auto is_served = [&](const auto& hardware) { return theirs.contains(hardware); };
  if (theirs.empty() || ours.empty() || std::ranges::any_of(ours, is_served)) return;
  const auto list = [](const auto& kinds) {
    return printable(join(std::vector(kinds.begin(), kinds.end()), "; "), 400);
  };
  fail(Fault::bad_input, "the {} is of other hardware: it has {}, and the nodes have {}",
       criteria.saved ? "saved result" : "reference", list(theirs), list(ours));
}

void set_floors(std::span<NodeRecord> records, const Criteria& criteria) {
  std::vector<const Acceptance::Node*> all;
  std::vector<const Acceptance::Node*> references;
  for (const auto& record : records) {
    all.push_back(&record.node());
    if (record.is_reference() && is_sound(record.node())) references.push_back(&record.node());
  }
  const std::array bases{
      std::pair{Acceptance::REFERENCE_NODES, medians_of(references, 1, false)},
      std::pair{Acceptance::SAVED_RESULT,
                criteria.saved ? medians_of(sound_nodes(*criteria.saved), 1, true) : Medians()},
      std::pair{Acceptance::OTHER_NODES, medians_of(all, 2, false)}};
  for (auto& record : records) {
    if (record.is_reference()) continue;
    for (auto& rate : record.rates()) {
      rate.clear_floor();
      rate.clear_reference();
      rate.clear_basis();
      const auto kind = kind_of_rate(record.node(), rate);
      const auto* found = std::ranges::find_if(bases, [&](const auto& basis) {
        return basis.second.contains(kind) &&
               (!rate.joint() || basis.first == Acceptance::SAVED_RESULT);
      });
      if (found == bases.end()) continue;
      rate.set_basis(found->first);
      rate.set_reference(found->second.at(kind));
      rate.set_floor(rate.reference() *
                     std::max(1 - criteria.tolerance * rate.tolerance_factor(), 0.0));
    }
  }
}

bool has_shortfall(const NodeRecord& record, Acceptance::Part part) {
  return std::ranges::any_of(record.node().rates(), [&](const auto& rate) {
    return rate.part() == part && falls_short(rate);
  });
}

void reject_shortfalls(NodeRecord& record) {
  std::map<std::string, std::vector<const Acceptance::Rate*>> by_subject;
  for (const auto& rate : record.node().rates()) {
    if (!falls_short(rate) || rate.joint() || rate.measurements() < 2) continue;
    by_subject[is_burn_in(rate.part()) ? rate.device() : network_subject].push_back(&rate);
  }
  for (const auto& [subject, rates] : by_subject) {
    const auto& worst = *std::ranges::min(
        rates, {}, [](const auto* rate) { return rate->value() / rate->floor(); });
    auto reason =
        fmt::format("{} is slow: {}", worst.device().empty() ? "its network" : worst.device(),
                    describe_low_rate(worst));
    if (rates.size() > 1) reason += ", and " + counted(rates.size() - 1, "more rate");
    record.reject(subject, reason);
  }
}

std::string describe_basis(Acceptance::Basis basis) {
  switch (basis) {
    case Acceptance::OTHER_NODES: return "the other nodes";
    case Acceptance::REFERENCE_NODES: return "the reference nodes";
    case Acceptance::SAVED_RESULT: return "the saved result";
    default: return "nothing";
  }
}

Acceptance conclude(std::span<NodeRecord> records, const Criteria& criteria) {
  set_floors(records, criteria);
  const bool has_named_basis =
      criteria.saved || std::ranges::any_of(records, &NodeRecord::is_reference);
  Acceptance acceptance;
  acceptance.set_tolerance(criteria.tolerance);
  for (auto& record : records) {
    reject_shortfalls(record);
    note_open_shortfalls(record);
    if (!record.is_rejected()) note_missing_comparisons(record, has_named_basis);
    auto& node = record.is_reference() ? *acceptance.add_references() : *acceptance.add_nodes();
    node = record.node();
    const bool is_complete = node.skipped().empty() && node.undecided().empty();
    node.set_outcome(record.is_rejected() ? Acceptance::REJECTED
                     : is_complete        ? Acceptance::ACCEPTED
                                          : Acceptance::INCOMPLETE);
  }
  return acceptance;
}

ExitStatus exit_status_of(const Acceptance& acceptance) {
  const auto any = [&](Acceptance::Outcome outcome) {
    return std::ranges::count(acceptance.nodes(), outcome, &Acceptance::Node::outcome) > 0;
  };
  if (any(Acceptance::REJECTED)) return ExitStatus::finding;
  return any(Acceptance::INCOMPLETE) ? ExitStatus::could_not_tell : ExitStatus::good;
}

}  // namespace preheat::client
