/// All that an acceptance run has learned about one node. It makes no calls and reads no clock.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "client/accept/plan.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::client {

class NodeRecord {
 public:
  /// `name` is as in the host list.
  explicit NodeRecord(const std::string& name, bool is_reference = false);

  [[nodiscard]] const Acceptance::Node& node() const { return node_; }
  [[nodiscard]] const std::string& name() const { return node_.name(); }
  /// What the node calls itself.
  [[nodiscard]] const std::string& host_name() const { return host_name_; }
  [[nodiscard]] bool is_reference() const { return is_reference_; }
  [[nodiscard]] bool is_rejected() const { return !node_.reasons().empty(); }
  /// Whether a reason has this subject.
  [[nodiscard]] bool is_rejected_for(const std::string& subject) const {
    return subjects_.contains(subject);
  }
  /// False once the part has been skipped.
  [[nodiscard]] bool may_run(Acceptance::Part part) const;
  /// From the first deep check.
  [[nodiscard]] std::uint64_t array_bytes() const { return array_bytes_; }
  [[nodiscard]] auto& rates() { return *node_.mutable_rates(); }

  /// A node that runs jobs is left alone.
  void add_status(const v1::NodeStatus& status);
  void add_gres_count(unsigned gpus);
  /// A node that is only slow goes on, so that all its rates are known. Other faults stop it.
  void add_verdict(const v1::Verdict& verdict);
  /// Of reduce or stencil on this node alone.
  void add_result(Acceptance::Part part, const v1::BenchResult& result);
  /// In the burn-in, a rate is the better of its last two measurements; in the network, the best.
  void add_rate(Acceptance::Rate rate);
  void add_round(double seconds);

  /// Only the first reason for each subject is kept. A subject is a device or a part.
  void reject(const std::string& subject, const std::string& reason);
  /// This part and all later ones. A burn-in that was cut short counts as skipped altogether.
  void skip_from(Acceptance::Part part, const std::string& reason, const std::string& remedy);
  /// Only the first reason for each part is kept.
  void leave_undecided(const std::vector<Acceptance::Part>& parts, const std::string& reason,
                       const std::string& remedy);

 private:
  void add_figures(const v1::Finding& finding);
  /// "on GPU 3" in a node whose GPUs differ, so that each is compared with its like. Else empty.
  [[nodiscard]] std::string place_of(const std::string& device) const;

  Acceptance::Node node_;
  bool is_reference_;
  std::string host_name_;
  bool has_mixed_gpus_ = false;
  std::uint64_t array_bytes_ = 0;
  std::set<std::string> subjects_;
  /// By part, name and device: the place in the node's rates, and the latest measurement.
  std::map<std::tuple<int, std::string, std::string>, std::pair<int, double>> latest_;
};

/// "GPU 3".
[[nodiscard]] std::string gpu_name(int index);
/// Null for a device that is not one of the node's GPUs.
[[nodiscard]] const v1::Gpu* gpu_named(const Acceptance::Node& node, const std::string& device);

/// Whether one of the gaps has the part.
[[nodiscard]] bool lists_part(const google::protobuf::RepeatedPtrField<Acceptance::Gap>& gaps,
                              int part);

}  // namespace preheat::client
