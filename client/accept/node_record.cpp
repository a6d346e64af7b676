#include "client/accept/node_record.h"

#include <algorithm>

#include "client/fleet/faults.h"
#include "client/report/results.h"
#include "common/benchmarks/definition.h"
#include "common/checks/quantities.h"
#include "common/checks/summary.h"
#include "common/inventory/order.h"
#include "common/messages.h"
#include "common/units.h"

namespace preheat::client {
namespace {

constexpr const char* remedy_for_jobs = "drain or reserve the node, and wait until it is idle";

/// As in a check: a CPU's rates and a slice's vary more than a whole GPU's.
double tolerance_factor_of(const checks::QuantitySpec& spec, const v1::Gpu* gpu) {
  if (gpu == nullptr) return 4;
  if (gpu->parent_uuid().empty()) return spec.steady.tolerance_factor;
  return std::max(spec.other.tolerance_factor, 2.0);
}

Acceptance::Gap make_gap(const std::vector<Acceptance::Part>& parts, const std::string& reason,
                         const std::string& remedy) {
  Acceptance::Gap gap;
  gap.mutable_parts()->Add(parts.begin(), parts.end());
  gap.set_reason(printable(reason));
  gap.set_remedy(remedy);
  return gap;
}

}  // namespace

std::string gpu_name(int index) { return fmt::format("GPU {}", index); }

const v1::Gpu* gpu_named(const Acceptance::Node& node, const std::string& device) {
  for (int index = 0; index < node.gpus_size(); ++index) {
    if (gpu_name(index) == device) return &node.gpus(index);
  }
  return nullptr;
}

bool lists_part(const google::protobuf::RepeatedPtrField<Acceptance::Gap>& gaps, int part) {
  return std::ranges::any_of(
      gaps, [&](const auto& gap) { return std::ranges::count(gap.parts(), part) > 0; });
}

NodeRecord::NodeRecord(const std::string& name, bool is_reference) : is_reference_(is_reference) {
  node_.set_name(name);
}

bool NodeRecord::may_run(Acceptance::Part part) const {
  return !lists_part(node_.skipped(), std::min(part, required_parts.back()));
}

std::string NodeRecord::place_of(const std::string& device) const {
  return has_mixed_gpus_ ? "on " + device : "";
}

void NodeRecord::add_status(const v1::NodeStatus& status) {
  host_name_ = status.name();
  node_.set_version(printable(status.version()));
  *node_.mutable_cpu() = status.cpu();
  std::vector gpus(status.gpus().begin(), status.gpus().end());
  std::ranges::stable_sort(gpus, {}, device_file_order);
  node_.mutable_gpus()->Add(gpus.begin(), gpus.end());

  std::map<std::string, int> counts;
  for (const auto& gpu : gpus) {
    ++counts[gpu.parent_uuid().empty()
                 ? gpu.model()
                 : fmt::format("{} of {}", counted(gpu.compute_units(), "unit"), gpu.model())];
  }
  has_mixed_gpus_ = counts.size() > 1;
  std::vector<std::string> pieces;
  pieces.reserve(counts.size());
  for (const auto& [model, count] : counts) pieces.push_back(fmt::format("{} x {}", count, model));
  if (pieces.empty()) {
    pieces = {status.cpu().model(), counted(status.cpu().compute_units(), "core")};
  }
  node_.set_hardware(printable(join(pieces, ", ")));

  if (status.running_jobs() > 0) {
    skip_from(Acceptance::DEEP_CHECK, "a job is running on it", remedy_for_jobs);
  }
}

void NodeRecord::add_gres_count(unsigned gpus) {
  if (node_.hardware().empty() || gpus <= static_cast<unsigned>(node_.gpus_size())) return;
  reject("GPUs", fmt::format("Slurm's GRES has {}, but the node lists {}", counted(gpus, "GPU"),
                             node_.gpus_size()));
}

void NodeRecord::add_figures(const v1::Finding& finding) {
  const auto* gpu = gpu_named(node_, finding.device());
  for (auto figure : finding.figures()) {
    const auto* spec = checks::find_quantity(figure.quantity());
    if (spec == nullptr) continue;  // From a newer release, in a unit that we do not know.
    Acceptance::Rate rate;
    rate.set_setting(place_of(finding.device()));
    if (spec->scope == checks::Scope::peer_link && !finding.peer_copies().empty()) {
      // It depends on the GPU's place in the node's topology.
      figure = std::ranges::min(finding.peer_copies(), {}, &v1::Figure::value);
      rate.set_setting("the slowest from " + finding.device());
    }
    rate.set_part(Acceptance::DEEP_CHECK);
    rate.set_name(std::string(spec->name));
    rate.set_device(finding.device());
    rate.set_unit(std::string(spec->unit.symbol));
    rate.set_value(figure.value());
    if (figure.has_floor()) rate.set_check_floor(figure.floor());
    rate.set_tolerance_factor(tolerance_factor_of(*spec, gpu));
    add_rate(std::move(rate));
  }
}

void NodeRecord::add_verdict(const v1::Verdict& verdict) {
  if (array_bytes_ == 0) array_bytes_ = array_bytes_for(verdict);
  bool has_failed = false;
  const v1::Finding* unchecked = nullptr;
  for (const auto& finding : verdict.findings()) {
    add_figures(finding);
    const auto outcome = finding.outcome();
    if (outcome == v1::PASS) continue;
    const bool is_blamed = is_fault(outcome) && finding.blame() != v1::BLAME_UNSPECIFIED;
    if (is_blamed || outcome == v1::WRONG_ANSWER) {
      // Nothing else runs on the node, so a shared resource is the node's own too.
      reject(finding.device(), finding.reason());
      has_failed = has_failed || outcome != v1::SLOW;
    } else if (outcome == v1::SLOW) {
      leave_undecided({Acceptance::DEEP_CHECK}, finding.reason(),
                      "if that is normal for the model, set its floor under [check]");
    } else {
      unchecked = &finding;
    }
  }
  if (has_failed) {
    skip_from(Acceptance::REDUCE, "the node failed its deep check", "repair it");
  } else if (unchecked != nullptr || verdict.findings().empty()) {
    const bool is_busy = unchecked != nullptr && unchecked->outcome() == v1::BUSY;
    skip_from(Acceptance::DEEP_CHECK,
              unchecked == nullptr ? headline(verdict) : unchecked->reason(),
              is_busy ? remedy_for_jobs : "run preheat doctor on the node");
  }
}

void NodeRecord::add_result(Acceptance::Part part, const v1::BenchResult& result) {
  if (!result.verified()) {
    const auto reason = describe_part(part) + " gave a wrong answer";
    reject(name_of(part), reason + ": " + result.failure());
    skip_from(Acceptance::Part(part + 1), reason, "repair the node");
    return;
  }
  const auto problem = definition_of(result.request()).describe_problem(result.request());
  // Both benchmarks are bound by the memory.
  const auto& like = *checks::find_quantity(v1::Figure::MEMORY_BANDWIDTH);
  std::set<std::string> devices;
  for (const auto& rank : result.rank_reports()) {
    const auto gpu = std::ranges::find(node_.gpus(), rank.gpu_uuid(), &v1::Gpu::uuid);
    const bool is_listed = gpu != node_.gpus().end();
    Acceptance::Rate rate;
    rate.set_part(part);
    rate.set_name(name_of(part));
    rate.set_device(is_listed ? gpu_name(static_cast<int>(gpu - node_.gpus().begin()))
                    : rank.gpu_uuid().empty() ? "CPU"
                                              : printable(rank.gpu_uuid()));
    rate.set_setting(has_mixed_gpus_ ? problem + ", " + place_of(rate.device()) : problem);
    rate.set_unit("B/s");
    rate.set_value(rank.bytes_moved() / rank.compute_seconds().median());
    rate.set_tolerance_factor(tolerance_factor_of(like, is_listed ? &*gpu : nullptr));
    if (devices.insert(rate.device()).second) add_rate(std::move(rate));
  }
}

void NodeRecord::add_rate(Acceptance::Rate rate) {
  const double value = rate.value();
  if (!is_measured(value)) return;
  const auto [entry, is_new] =
      latest_.try_emplace({rate.part(), rate.name(), rate.device()}, node_.rates_size(), value);
  auto& [place, latest] = entry->second;
  auto& kept = is_new ? *node_.add_rates() : *node_.mutable_rates(place);
  rate.set_measurements(kept.measurements() + 1);
  const double previous = std::exchange(latest, value);
  rate.set_value(std::max(value, is_burn_in(rate.part()) ? previous : kept.value()));
  kept = std::move(rate);
}

void NodeRecord::add_round(double seconds) {
  node_.set_rounds(node_.rounds() + 1);
  node_.set_burn_in_seconds(node_.burn_in_seconds() + seconds);
}

void NodeRecord::reject(const std::string& subject, const std::string& reason) {
  if (!subjects_.insert(subject).second) return;
  const auto* gpu = gpu_named(node_, subject);
  const bool has_serial = gpu != nullptr && !gpu->serial().empty();
  node_.add_reasons(printable(has_serial ? reason + "; serial " + gpu->serial() : reason));
}

void NodeRecord::skip_from(Acceptance::Part part, const std::string& reason,
                           const std::string& remedy) {
  const bool is_cut_short = is_burn_in(part) && node_.rounds() > 0;
  auto parts = parts_from(is_cut_short ? Acceptance::DEEP_CHECK : part);
  if (!may_run(part)) return;
  std::erase_if(parts, [&](auto each) { return lists_part(node_.skipped(), each); });
  if (parts.empty()) return;
  // Without the round's number, so that nodes that were stopped together read the same.
  *node_.add_skipped() =
      make_gap(parts, is_cut_short ? "the burn-in was cut short: " + reason : reason, remedy);
}

void NodeRecord::leave_undecided(const std::vector<Acceptance::Part>& parts,
                                 const std::string& reason, const std::string& remedy) {
  const auto is_listed = [&](auto part) { return lists_part(node_.undecided(), part); };
  if (!std::ranges::all_of(parts, is_listed)) {
    *node_.add_undecided() = make_gap(parts, reason, remedy);
  }
}

}  // namespace preheat::client
