#include "daemon/helper/probe.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "common/digest.h"
#include "common/inventory/amd.h"
#include "common/inventory/condition.h"
#include "common/inventory/cpu.h"
#include "common/inventory/links.h"
#include "common/inventory/nvidia.h"
#include "common/run_directory.h"
#include "common/scratch_directory.h"
#include "common/slurm/commands.h"
#include "common/slurm/gres.h"
#include "common/slurm/run_files.h"
#include "common/slurm/slurmd.h"
#include "common/text.h"
#include "common/units.h"
#include "common/users.h"
#include "daemon/base/free_space.h"
#include "preheat/internal/probe.pb.h"

namespace preheat::daemon {
namespace {

v1::Inventory read_devices(const internal::ProbeRequest::Devices& request) {
  if (!request.nvml_library().empty()) {
    const auto nvml = Nvml::open(request.nvml_library());
    return nvml ? read_nvidia_gpus(*nvml, request.sysfs()) : v1::Inventory();
  }
  auto inventory = read_amd_gpus(request.sysfs());
  *inventory.mutable_cpu() = read_cpu();
  return inventory;
}

internal::GpuCondition read_condition(const internal::ProbeRequest::Condition& request) {
  if (request.gpu().vendor() == v1::AMD) return read_amd_condition(request.sysfs(), request.gpu());
  if (const auto nvml = Nvml::open(request.nvml_library())) {
    return read_nvidia_condition(*nvml, request.gpu());
  }
  internal::GpuCondition without_driver;
  without_driver.set_lost(true);
  return without_driver;
}

void add_nvidia_gpus(const internal::ProbeRequest::Reading& request, std::span<const v1::Gpu> gpus,
                     internal::NodeReading& reading) {
  const auto nvml = Nvml::open(request.nvml_library());
  for (const auto& gpu : gpus) {
    internal::GpuCondition condition;
    condition.set_lost(true);
    try {
      if (nvml) condition = read_nvidia_condition(*nvml, gpu);
    } catch (const Error&) {
      continue;
    }
    if (!condition.lost() && gpu.parent_uuid().empty()) {
      const auto links = read_nvlinks(*nvml, gpu.uuid(), request.with_counters());
      condition.mutable_nvlinks()->Assign(links.begin(), links.end());
    }
    (*reading.mutable_gpus())[gpu.uuid()] = std::move(condition);
  }
}

internal::NodeReading read_node(const internal::ProbeRequest::Reading& request) {
  internal::NodeReading reading;
  std::vector<v1::Gpu> nvidia;
  std::vector<v1::Gpu> amd;
  for (const auto& gpu : request.gpus()) (gpu.vendor() == v1::AMD ? amd : nvidia).push_back(gpu);
  if (!nvidia.empty()) add_nvidia_gpus(request, nvidia, reading);
  const auto conditions = read_amd_conditions(request.sysfs(), amd);
  for (std::size_t index = 0; index < amd.size(); ++index) {
    (*reading.mutable_gpus())[amd[index].uuid()] = conditions[index];
  }
  const auto ports = read_ports(request.sysfs(), request.with_counters());
  reading.mutable_ports()->Assign(ports.begin(), ports.end());
  return reading;
}

/// Files of the size of cache entries, each synced: 2 MiB at most, and none begun after 50 ms.
double measure_writing(const fs::path& directory) {
  const ScratchDirectory scratch(directory / (".preheat-probe-" + random_name()));
  std::string content;  // Not zeros, which some file systems and disks never write.
  while (content.size() < 128 * kibibyte) content += std::to_string(digest("", content.size()));
  const auto start = Clock::now();
  double written = 0;
  for (int index = 0; index < 16 && seconds_since(start) < 0.05; ++index) {
    const auto file = open_file(scratch.path() / std::to_string(index), O_WRONLY | O_CREAT);
    write_all(file.get(), content, directory);
    if (fdatasync(file.get()) != 0) fail_errno("cannot write to {}", directory.string());
    written += static_cast<double>(content.size());
  }
  return written / seconds_since(start);
}

internal::StorageProbe inspect_storage(const internal::ProbeRequest::Storage& request) {
  const fs::path directory = request.directory();
  std::error_code error;
  if (request.create() && !fs::exists(directory, error)) make_own_directory(directory, 0755);
  internal::StorageProbe probe;
  probe.set_real_directory(fs::canonical(directory, error));
  if (error) fail(Fault::unavailable, "{}", error.message());
  const auto space = space_at(directory);
  if (!space) fail_errno("cannot read its size");
  probe.set_capacity_bytes(space->capacity_bytes);
  *probe.mutable_free() = space->free;

  const auto caches = directory / request.cache_name();
  probe.set_problem(why_directory_is_unsafe(caches));
  if (!probe.problem().empty()) return probe;
  const auto place = fs::exists(caches, error) ? caches : directory;
  if (access(place.c_str(), W_OK) != 0) {
    probe.set_problem("not writable: " + describe_errno(errno));
  } else if (request.measure() && space->free.bytes() > 4 * mebibyte && space->free.inodes() > 32) {
    probe.set_write_bytes_per_second(measure_writing(place));
  }
  return probe;
}

internal::AccountIds look_up_account(const std::string& name_or_uid) {
  const auto uid = parse_number<uid_t>(name_or_uid);
  internal::AccountIds account;
  if (const auto user = uid ? find_user(*uid) : find_user(name_or_uid)) {
    account.set_uid(user->uid);
    account.set_gid(user->gid);
    for (const auto gid : groups_of(user->uid)) account.add_groups(gid);
  }
  return account;
}

std::string ask_controller(const internal::SlurmSetup& setup, Deadline deadline) {
  const auto ask = [&](std::vector<std::string> arguments) {
    return ask_slurm(std::move(arguments), deadline, setup.search_path(), setup.conf_file());
  };
  const auto& node = setup.node_name();
  auto used =
      ask({"sinfo", "--all", "--noheader", "--Node", "--nodes=" + node, "--Format=GresUsed:0"});
  used = used.substr(0, used.find('\n'));
  if (parse_gres_used(used)) return used;
  // Without Type or Cores in gres.conf, the node has only a count, and its jobs have the indices.
  const auto ids = ask({"squeue", "--all", "--noheader", "--nodelist=" + node, "--format=%A",
                        "--states=CONFIGURING,RUNNING,SUSPENDED,STOPPED"});
  std::vector<std::string> of_jobs;
  for (const auto id : split(ids, " \n")) {
    const auto gres =
        parse_job_gres(ask({"scontrol", "--details", "show", "job", std::string(id)}), node);
    if (!gres) return used;
    of_jobs.push_back(*gres);
  }
  const auto all = join(of_jobs, ",");
  const auto indices = parse_gres_used(all);
  return indices && !indices->empty() ? all : used;
}

std::string read_gres_used(const internal::ProbeRequest::Slurm& request) {
  auto setup = read_slurm_setup(request.run_dir());
  if (!setup) {  // No hook has run yet.
    const auto slurmd = find_running_slurmd();
    if (!slurmd) return "";
    const auto command = read_command(*slurmd);
    setup.emplace().set_conf_file(command.conf_file());
    setup->set_node_name(command.option("-N").value_or(short_host_name()));
    setup->set_search_path(command.search_path());
  }
  try {
    const auto used = ask_controller(*setup, after(Seconds(request.timeout_seconds())));
    return printable(used, used.size());
  } catch (const Error& error) {
    if (!find_running_slurmd()) return "";  // Then no job can start here.
    fail(Fault::unavailable, "{}; to go on without its controller, stop slurmd", error.what());
  }
}

internal::ProbeResponse respond_to(const internal::ProbeRequest& request) {
  using Request = internal::ProbeRequest;
  internal::ProbeResponse response;
  switch (request.question_case()) {
    case Request::kDevices: *response.mutable_inventory() = read_devices(request.devices()); break;
    case Request::kStorage: *response.mutable_storage() = inspect_storage(request.storage()); break;
    case Request::kCondition:
      *response.mutable_condition() = read_condition(request.condition());
      break;
    case Request::kUser: *response.mutable_account() = look_up_account(request.user()); break;
    case Request::kGroupName:
      if (const auto gid = find_group(request.group_name())) {
        response.mutable_groups()->add_gids(*gid);
      }
      break;
    case Request::kReading: *response.mutable_reading() = read_node(request.reading()); break;
    case Request::kSlurm: response.set_gres_used(read_gres_used(request.slurm())); break;
    case Request::QUESTION_NOT_SET:
      fail(Fault::bad_input, "preheat-helper does not know this question; restart preheatd");
  }
  return response;
}

}  // namespace

void serve_probe(Channel& parent) {
  internal::ProbeRequest request;
  if (!parent.receive(request)) return;
  internal::ProbeResponse response;
  try {
    response = respond_to(request);
  } catch (const std::exception& error) {
    response.set_error(printable(error.what()));
  }
  parent.send(response);
}

}  // namespace preheat::daemon
