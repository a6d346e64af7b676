#include "daemon/health/gpu_selection.h"

#include <algorithm>
#include <set>

#include "common/error.h"
#include "common/text.h"

namespace preheat::daemon::health {
namespace {

bool has_uuids(std::string_view list) {
  return list.find("GPU-") != std::string_view::npos || list.find("MIG-") != std::string_view::npos;
}

/// Slurm takes the number at the end of any file's name for the device's. That is believed only for
/// a site's own device nodes, since the names in /dev belong to other drivers.
bool is_file_of(const v1::Gpu& gpu, const std::string& file) {
  if (file.starts_with("/dev/")) return file == gpu.device_file();
  const auto number_in = [](std::string_view name) {
    return parse_number<unsigned>(name.substr(name.find_last_not_of("0123456789") + 1));
  };
  return number_in(file) && number_in(file) == number_in(gpu.device_file());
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
    // The order does not matter to a job that has every GPU.
    if (relies_on_order_ && !list_.order_problem.empty() && indices_.size() < list_.gpus.size()) {
      fail(Fault::bad_input, "cannot tell Slurm's order of the GPUs: {}", list_.order_problem);
    }
    std::vector<Device> devices;
    devices.reserve(indices_.size());
    for (const auto index : indices_) devices.push_back(list_.gpus[index]);
    return devices;
  }

 private:
  void add_index(std::size_t index) {
    const bool is_slurms = naming_ != Naming::operator_given;
    const bool is_mapped = is_slurms && !gres_gpus_.empty();
    if (is_slurms && !is_mapped && list_.gres_order) return add_from(*list_.gres_order, index);
    if (is_slurms && !is_mapped && !list_.index_problem.empty()) {
      fail(Fault::bad_input, "cannot tell which is Slurm's GPU {}: {}", index, list_.index_problem);
    }
    const auto count = is_mapped ? gres_gpus_.size() : list_.gpus.size();
    if (index >= count) {
      fail(Fault::bad_input, "there is no GPU {}; {} has {}", index,
           is_mapped ? "gres_gpus under [check]" : "this node", counted(count, "GPU"));
    }
    if (is_mapped) return add_named(gres_gpus_[index]);
    relies_on_order_ = is_slurms;
    indices_.insert(index);
  }

  void add_from(const internal::GresOrder& order, std::size_t gres_index) {
    if (gres_index >= static_cast<std::size_t>(order.gpus_size())) {
      fail(Fault::bad_input, "there is no GPU {}; slurmd -G lists {}", gres_index,
           counted(order.gpus().size(), "GPU"));
    }
    const auto& files = order.gpus(static_cast<int>(gres_index)).device_files();
    std::set<std::size_t> found;
    // After a reboot, another GPU may have the file of one that is missing.
    for (const bool is_present : {true, false}) {
      for (std::size_t index = 0; index < list_.gpus.size(); ++index) {
        const auto& device = list_.gpus[index];
        const auto is_its_file = [&](const auto& file) { return is_file_of(device.gpu, file); };
        if (device.is_present == is_present && std::ranges::any_of(files, is_its_file)) {
          found.insert(index);
        }
      }
      if (!found.empty()) break;
    }
    if (found.empty() || (found.size() > 1 && naming_ == Naming::slurm)) {
      fail(Fault::bad_input,
           "cannot tell which is Slurm's GPU {}: {} is the file of {} GPU here; list them in "
           "gres_gpus under [check]",
           gres_index, join(std::vector(files.begin(), files.end()), ","),
           found.empty() ? "no" : "more than one");
    }
    indices_.merge(found);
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
  bool relies_on_order_ = false;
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
