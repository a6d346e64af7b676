#include "client/doctor/driver.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <set>

#include "client/doctor/daemon.h"
#include "client/doctor/untrusted_paths.h"
#include "common/channel.h"
#include "common/installation.h"
#include "common/text.h"
#include "preheat/internal/probe.pb.h"

namespace preheat::client::doctor {
namespace {

constexpr Topic driver_topic{"driver"};

std::vector<Card> cards_in(const fs::path& sysfs) {
  std::vector<Card> cards;
  const auto bus = sysfs / "bus/pci/devices";
  for (const auto& address : names_in(bus)) {
    const auto attribute = [&](const char* name) {
      return try_read_file(bus / address / name).value_or("").substr(0, 6);
    };
    std::error_code error;
    const std::string driver = fs::read_symlink(bus / address / "driver", error).filename();
    const auto vendor = attribute("vendor");
    const auto kind = attribute("class");
    // 3D controllers, other display controllers and accelerators. A VGA one may only drive a
    // screen.
    const bool computes = kind == "0x0302" || kind == "0x0380" || kind == "0x1200" ||
                          (kind == "0x0300" && driver == "nvidia");
    if (computes && driver != "vfio-pci" && (vendor == "0x10de" || vendor == "0x1002")) {
      cards.push_back({vendor == "0x10de" ? v1::NVIDIA : v1::AMD, address, driver});
    }
  }
  return cards;
}

/// The AMD GPUs when `nvml_library` is empty.
v1::Inventory probe(const NodeFacts& known, const std::string& nvml_library) {
  Launch launch{.arguments = {sibling_program("preheat-helper"), "probe"},
                .environment = current_environment()};
  launch.environment["HWLOC_PLUGINS_PATH"] = "";  // Its plug-ins load GPU runtimes.
  internal::ProbeRequest request;
  request.mutable_devices()->set_sysfs(known.config().sysfs());
  request.mutable_devices()->set_nvml_library(nvml_library);
  internal::ProbeResponse response;
  try {
    ChildChannel(launch, mebibyte).call(request, response, deadline_of(known));
  } catch (const Error& error) {
    response.set_error(error.what());
  }
  auto inventory = response.inventory();
  if (response.has_error()) {
    inventory.add_problems(fmt::format(
        "cannot read the {}: {}", nvml_library.empty() ? "AMD GPUs" : "NVIDIA GPUs through NVML",
        response.error()));
  }
  return inventory;
}

/// Prefers the daemon's inventory, since a job's cgroup may hide GPUs from this process.
void take_inventory(const NodeFacts& known, DriverFacts& facts) {
  auto& inventory = facts.inventory;
  if (const auto& daemon = known.daemon(); daemon.has_status() && !daemon.is_private()) {
    *inventory.mutable_gpus() = daemon.status().gpus();
    for (const auto& problem : daemon.status().problems()) {
      if (is_about_devices(problem)) inventory.add_problems(problem);
    }
    return;
  }
  auto amd = std::async(std::launch::async, probe, std::cref(known), "");
  inventory = probe(known, known.config().nvml_library());
  inventory.MergeFrom(amd.get());
  facts.is_confined =
      inventory.unlisted().hidden() > 0 || !environment_variable("SLURM_JOB_ID").empty();
}

/// Loading the back end resolves the runtime's libraries, and starts no GPU work.
std::string try_back_end(const NodeFacts& known, v1::Vendor vendor) {
  const fs::path program = known.daemon().program();
  std::error_code error;
  const auto real = fs::canonical(program, error);
  const auto directory =
      error ? module_directory() : real.parent_path().parent_path() / "lib/preheat";
  const auto file = directory / (vendor == v1::NVIDIA ? "cuda.so" : "hip.so");
  if (!fs::exists(file, error)) return file.string() + " is missing";
  if (geteuid() == 0 && !who_else_controls(file).empty()) return "";
  return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr ? dlerror() : "";
}

const char* name_of(v1::Vendor vendor) { return vendor == v1::NVIDIA ? "NVIDIA" : "AMD"; }

Finding judge_unlisted(const Card& card) {
  const bool is_nvidia = card.vendor == v1::NVIDIA;
  const auto gpu = fmt::format("the {} GPU at {}", name_of(card.vendor), card.address);
  if (card.driver == (is_nvidia ? "nvidia" : "amdgpu")) {
    return driver_topic.fault(
        gpu + " has its driver, and is not listed",
        is_nvidia
            ? "install the driver's libnvidia-ml.so.1, or name it in nvml_library under [inventory]"
            : "see why /sys/class/kfd lacks it: dmesg | grep -i -e kfd -e amdgpu");
  }
  return driver_topic.fault(
      card.driver.empty() ? gpu + " has no driver" : gpu + " is bound to " + card.driver,
      fmt::format("install {}'s driver, and then: modprobe {}", name_of(card.vendor),
                  is_nvidia ? "nvidia" : "amdgpu"));
}

const char* fix_for(std::string_view problem) {
  const auto mentions = [&](const char* word) { return problem.find(word) != problem.npos; };
  if (mentions("mismatch")) return "the driver was upgraded: reload its kernel modules, or reboot";
  if (mentions("no slices")) return "make slices with nvidia-smi mig, or turn MIG mode off";
  return "look for the driver's errors in dmesg; a GPU that still does not respond needs a reset "
         "or a reboot";
}

void judge_count(const NodeFacts& known, unsigned listed, Findings& faults) {
  const auto require = [&](unsigned wanted, const char* source) {
    if (listed >= wanted) return;
    faults.push_back(driver_topic.fault(
        fmt::format("{} has {}, and the driver lists {}", source, counted(wanted, "GPU"), listed),
        fmt::format("look for the lost GPU in dmesg and lspci, or correct {}", source)));
  };
  require(known.slurm().gres_gpus(), "Slurm's Gres");
  if (!is_only_a_client(known)) require(known.config().expected_gpus(), "expected_gpus");
}

}  // namespace

Findings judge_driver(const NodeFacts& known, const DriverFacts& facts) {
  const auto& gpus = facts.inventory.gpus();
  Findings faults;
  for (const auto& problem : facts.inventory.problems()) {
    if (problem.find("slow to ") != std::string::npos) {
      faults.push_back(driver_topic.could_not_tell(
          problem, "try again; a driver that hangs is a fault after a while"));
    } else if (!facts.is_confined || !problem.ends_with("hidden from us")) {
      faults.push_back(driver_topic.fault(problem, fix_for(problem)));
    }
  }
  if (faults.empty() && !facts.is_confined) {
    for (const auto vendor : {v1::NVIDIA, v1::AMD}) {
      const auto card = std::ranges::find(facts.cards, vendor, &Card::vendor);
      if (card != facts.cards.end() && std::ranges::count(gpus, vendor, &v1::Gpu::vendor) == 0) {
        faults.push_back(judge_unlisted(*card));
      }
    }
    if (faults.empty()) judge_count(known, gpus.size(), faults);
  }
  for (const auto& [vendor, load_error] : facts.back_end_errors) {
    if (load_error.empty()) continue;
    faults.push_back(driver_topic.fault(
        fmt::format("the {} GPUs cannot be checked: {}", name_of(vendor), load_error),
        vendor == v1::NVIDIA ? "install a preheat that was built with the CUDA toolkit"
                             : "install ROCm's HIP runtime, and a preheat that was built with it"));
  }
  if (!faults.empty()) return faults;
  if (gpus.empty())
    return {driver_topic.skipped(facts.is_confined ? "this job has no GPU" : "there is no GPU")};
  std::set<std::string> kinds;
  for (const auto& gpu : gpus) {
    kinds.insert(gpu.driver().empty() ? gpu.model() : gpu.model() + " with driver " + gpu.driver());
  }
  return {driver_topic.ok(fmt::format("{}: {}", counted(gpus.size(), "GPU"),
                                      join(std::vector(kinds.begin(), kinds.end()), ", ")))};
}

Findings diagnose_driver(NodeFacts& known) {
  DriverFacts facts{.cards = cards_in(known.config().sysfs())};
  take_inventory(known, facts);
  for (const auto& gpu : facts.inventory.gpus()) {
    if (!facts.back_end_errors.contains(gpu.vendor()) && !is_only_a_client(known)) {
      facts.back_end_errors[gpu.vendor()] = try_back_end(known, gpu.vendor());
    }
  }
  return judge_driver(known, facts);
}

}  // namespace preheat::client::doctor
