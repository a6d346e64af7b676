#include "daemon/health/lineup.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/error.h"
#include "common/inventory/order.h"
#include "common/text.h"

namespace preheat::daemon {
namespace {

const std::string& whole_of(const v1::Gpu& gpu) {
  return gpu.parent_uuid().empty() ? gpu.uuid() : gpu.parent_uuid();
}

std::set<std::string> wholes_of(const std::vector<v1::Gpu>& gpus) {
  std::set<std::string> wholes;
  for (const auto& gpu : gpus) wholes.insert(whole_of(gpu));
  return wholes;
}

/// Whole GPUs are what goes missing: dividing one anew, or replacing it, loses nothing.
std::vector<v1::Gpu> gone_from(const Census& census) {
  auto here = wholes_of(census.present);
  here.insert(census.unlisted.undivided().begin(), census.unlisted.undivided().end());
  if (here.size() + census.unlisted.hidden() >= wholes_of(census.roster).size()) return {};
  auto gone = census.roster;
  std::erase_if(gone, [&](const v1::Gpu& gpu) {
    return here.contains(whole_of(gpu)) ||
           (!gpu.pci_address().empty() &&
            std::ranges::count(census.present, gpu.pci_address(), &v1::Gpu::pci_address) > 0);
  });
  return gone;
}

std::vector<Subject> in_order(const std::vector<v1::Gpu>& present,
                              const std::vector<v1::Gpu>& gone) {
  std::vector<Subject> gpus;
  gpus.reserve(present.size() + gone.size());
  std::map<v1::Vendor, int> counts;
  for (const auto& gpu : present) {
    gpus.push_back({.gpu = gpu, .vendor_index = counts[gpu.vendor()]++});
  }
  for (const auto& gpu : gone) gpus.push_back({.gpu = gpu, .is_present = false});
  std::ranges::stable_sort(gpus, {}, [&](const Subject& subject) {
    const auto& file = subject.gpu.device_file();
    // After a reboot the GPUs that are left close ranks, and the lost one's file is another's.
    const bool is_displaced =
        !subject.is_present && std::ranges::count(present, file, &v1::Gpu::device_file) > 0;
    return std::pair(is_displaced, device_file_order(subject.gpu));
  });
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    gpus[index].name = fmt::format("GPU {}", index);
  }
  return gpus;
}

/// The GPUs that somebody counts and the lineup lacks.
std::optional<v1::Finding> shortage(const Census& census, std::size_t known,
                                    const CheckConfig& config) {
  const auto answering = census.present.size() + census.unlisted.hidden();
  const std::map<std::size_t, std::string_view> counts{
      {config.expected_gpus, "expected_gpus under [check]"},
      {census.gres_count, "Slurm's GRES"},
      {answering + census.unlisted.silent(), "the driver"}};
  const auto& [expected, source] = *counts.rbegin();
  if (expected <= known + census.unlisted.hidden()) return std::nullopt;
  v1::Finding finding;
  finding.set_device("GPUs");
  finding.set_outcome(v1::MISSING);
  finding.set_reason(fmt::format("{} missing: {} counts {}, and the node has {}",
                                 counted(expected - answering, "GPU is", "GPUs are"), source,
                                 expected, answering));
  // Where we have never seen one, Slurm's GPUs may be of a make that we do not know.
  if (known > 0 || config.expected_gpus > 0 || census.unlisted.silent() > 0) {
    finding.set_blame(v1::HARDWARE);
  }
  return finding;
}

bool has_uuids(std::string_view list) {
  return list.find("GPU-") != std::string_view::npos || list.find("MIG-") != std::string_view::npos;
}

class Selection {
 public:
  Selection(Naming naming, const Lineup& lineup, const CheckConfig& config)
      : naming_(naming), lineup_(lineup), gres_gpus_(config.gres_gpus) {}

  void add(const std::string& name) {
    const auto dash = name.find('-');
    const auto first = parse_number<std::size_t>(name.substr(0, dash));
    const auto last =
        dash == std::string::npos ? first : parse_number<std::size_t>(name.substr(dash + 1));
    if (!first || !last || *last < *first) return add_named(name);
    for (auto index = *first; index <= *last; ++index) add_index(index);
  }

  [[nodiscard]] std::vector<Subject> subjects() const {
    std::vector<Subject> subjects;
    subjects.reserve(places_.size());
    for (const auto place : places_) subjects.push_back(lineup_.gpus[place]);
    return subjects;
  }

 private:
  void add_index(std::size_t index) {
    const bool is_mapped = naming_ == Naming::slurm && !gres_gpus_.empty();
    if (naming_ == Naming::slurm && !is_mapped && !lineup_.doubt.empty()) {
      fail(Fault::bad_input, "cannot tell which is Slurm's GPU {}: {}", index, lineup_.doubt);
    }
    const auto count = is_mapped ? gres_gpus_.size() : lineup_.gpus.size();
    if (index >= count) {
      fail(Fault::bad_input, "there is no GPU {}; {} has {}", index,
           is_mapped ? "gres_gpus under [check]" : "this node", counted(count, "GPU"));
    }
    if (is_mapped) return add_named(gres_gpus_[index]);
    places_.insert(index);
  }

  void add_named(const std::string& name) {
    const auto wanted = lower_case(name);
    std::set<std::size_t> exact;
    std::set<std::size_t> begun;
    for (std::size_t place = 0; place < lineup_.gpus.size(); ++place) {
      const auto& gpu = lineup_.gpus[place].gpu;
      const auto uuid = lower_case(gpu.uuid());
      const bool is_named =
          uuid == wanted || name == gpu.device_file() || lower_case(gpu.parent_uuid()) == wanted;
      if (is_named) exact.insert(place);
      if (wanted.size() > 4 && uuid.starts_with(wanted)) begun.insert(place);
    }
    auto& found = exact.empty() ? begun : exact;
    // The parts of a GPU may be different jobs', so only an operator names them all at once.
    const bool may_be_many = !exact.empty() && naming_ == Naming::operator_given;
    if (found.size() != 1 && !may_be_many) {
      fail(Fault::bad_input, "\"{}\" names {} GPU of this node; see preheat status",
           printable(name, 80), found.empty() ? "no" : "more than one");
    }
    places_.merge(found);
  }

  Naming naming_;
  const Lineup& lineup_;
  const std::vector<std::string>& gres_gpus_;
  std::set<std::size_t> places_;
};

}  // namespace

std::string Subject::kind() const {
  return fmt::format("{}/{}/{}", gpu.model(), gpu.compute_units(),
                     is_part() ? gpu.memory_bytes() >> 30 : 0);
}

v1::Finding Subject::finding(v1::Outcome outcome, std::string_view predicate,
                             v1::Blame blame) const {
  v1::Finding finding;
  finding.set_device(name);
  finding.set_uuid(gpu.uuid());
  finding.set_model(gpu.model());
  finding.set_outcome(outcome);
  finding.set_blame(blame);
  if (predicate.empty()) return finding;
  const auto address = gpu.pci_address().empty() ? "" : fmt::format(" ({})", gpu.pci_address());
  finding.set_reason(printable(fmt::format("{}{} {}", name, address, predicate), 400));
  return finding;
}

Subject cpu_subject(const v1::Cpu& cpu) {
  Subject subject{.name = "CPU"};
  subject.gpu.set_model(cpu.model());
  return subject;
}

Lineup line_up(const Census& census, const CheckConfig& config) {
  Lineup lineup{.gpus = in_order(census.present, gone_from(census))};
  for (const auto& subject : lineup.gpus) {
    if (subject.is_present) continue;
    lineup.absences.push_back(subject.finding(
        v1::MISSING, "is missing; if it was taken out, run preheat check --reset-baseline",
        v1::HARDWARE));
  }
  if (auto finding = shortage(census, lineup.gpus.size(), config)) {
    lineup.absences.push_back(std::move(*finding));
    lineup.doubt = "a GPU is missing";
  } else if (census.unlisted.hidden() > 0) {
    lineup.doubt = "some GPUs are hidden from preheatd";
  } else if (census.gres_count > 0 && census.gres_count < lineup.gpus.size()) {
    lineup.doubt = fmt::format("GRES has {} of the {} GPUs; list them in gres_gpus under [check]",
                               census.gres_count, lineup.gpus.size());
  }
  return lineup;
}

std::vector<std::string> gpu_names(const v1::GpuAssignment& assignment) {
  const bool prefers_visible =
      has_uuids(assignment.visible_devices()) || trim(assignment.gres_indices()).empty();
  std::vector<std::string> names;
  for (const auto name :
       split(prefers_visible ? assignment.visible_devices() : assignment.gres_indices(), ", ")) {
    // Slurm's and CUDA's ways to say "none".
    if (name != "NoDevFiles" && name != "-1") names.emplace_back(name);
  }
  return names;
}

std::vector<Subject> select_gpus(std::span<const std::string> names, Naming naming,
                                 const Lineup& lineup, const CheckConfig& config) {
  Selection selection(naming, lineup, config);
  for (const auto& name : names) selection.add(name);
  return selection.subjects();
}

}  // namespace preheat::daemon
