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
    case Request::kSlurm:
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
