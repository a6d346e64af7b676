#include "daemon/health/gpu_selection.h"

#include <set>

#include "common/error.h"
#include "common/text.h"

namespace preheat::daemon::health {
namespace {

bool has_uuids(std::string_view list) {
  return list.find("GPU-") != std::string_view::npos || list.find("MIG-") != std::string_view::npos;
}

class Selection {
 public:
  Selection(Naming naming, const GpuList& list, const CheckConfig& config)
      : naming_(naming), list_(list), gres_gpus_(config.gres_gpus) {}

  void add(const std::string& name) {
    const auto dash = name.find('-');
    const auto first = parse_number<std::size_t>(name.substr(0, dash));
    const auto last =
        dash == std::string::npos ? first : parse_number<std::size_t>(name.substr(dash + 1));
    if (!first || !last || *last < *first) return add_named(name);
    for (auto index = *first; index <= *last; ++index) add_index(index);
  }

  [[nodiscard]] std::vector<Device> devices() const {
    std::vector<Device> devices;
    devices.reserve(indices_.size());
    for (const auto index : indices_) devices.push_back(list_.gpus[index]);
    return devices;
  }

 private:
  void add_index(std::size_t index) {
    const bool is_mapped = naming_ == Naming::slurm && !gres_gpus_.empty();
    if (naming_ == Naming::slurm && !is_mapped && !list_.index_problem.empty()) {
      fail(Fault::bad_input, "cannot tell which is Slurm's GPU {}: {}", index, list_.index_problem);
    }
    const auto count = is_mapped ? gres_gpus_.size() : list_.gpus.size();
    if (index >= count) {
      fail(Fault::bad_input, "there is no GPU {}; {} has {}", index,
           is_mapped ? "gres_gpus under [check]" : "this node", counted(count, "GPU"));
    }
    if (is_mapped) return add_named(gres_gpus_[index]);
    indices_.insert(index);
  }

  void add_named(const std::string& name) {
    const auto wanted = lower_case(name);
    std::set<std::size_t> exact;
    std::set<std::size_t> by_prefix;
    for (std::size_t index = 0; index < list_.gpus.size(); ++index) {
      const auto& gpu = list_.gpus[index].gpu;
      const auto uuid = lower_case(gpu.uuid());
      const bool is_named =
          uuid == wanted || name == gpu.device_file() || lower_case(gpu.parent_uuid()) == wanted;
      if (is_named) exact.insert(index);
      if (wanted.size() > 4 && uuid.starts_with(wanted)) by_prefix.insert(index);
    }
    auto& found = exact.empty() ? by_prefix : exact;
    // A GPU's slices may belong to different jobs, so only an operator may select them all.
    const bool may_be_many = !exact.empty() && naming_ == Naming::operator_given;
    if (found.size() != 1 && !may_be_many) {
      fail(Fault::bad_input, "\"{}\" names {} GPU of this node; see preheat status",
           printable(name, 80), found.empty() ? "no" : "more than one");
    }
    indices_.merge(found);
  }

  Naming naming_;
  const GpuList& list_;
  const std::vector<std::string>& gres_gpus_;
  std::set<std::size_t> indices_;
};

}  // namespace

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

std::vector<Device> select_gpus(std::span<const std::string> names, Naming naming,
                                const GpuList& list, const CheckConfig& config) {
  Selection selection(naming, list, config);
  for (const auto& name : names) selection.add(name);
  return selection.devices();
}

}  // namespace preheat::daemon::health
