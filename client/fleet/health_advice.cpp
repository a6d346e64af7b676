#include "client/fleet/health_advice.h"

#include <algorithm>

#include <fmt/core.h>

#include "client/fleet/faults.h"
#include "common/checks/drain_causes.h"
#include "common/host_list.h"

namespace preheat::client {
namespace {

std::string on_node(const NodeHealth& node, const std::string& command) {
  return node.is_local ? command : fmt::format("ssh {} '{}'", without_port(node.name), command);
}

std::string preheat_command(const NodeHealth& node, const std::string& arguments) {
  return "preheat " + arguments + (node.is_local ? "" : " -w " + node.name);
}

std::string set_state(const NodeHealth& node, const std::string& state) {
  return fmt::format("scontrol update NodeName={} State={}", node.slurm.name, state);
}

bool has_amd_gpus(const v1::NodeStatus& status) {
  return std::ranges::count(status.gpus(), v1::AMD, &v1::Gpu::vendor) > 0;
}

/// Empty when the fault is on no single GPU. The text goes into a command, so it is checked.
std::string pci_address_of(const v1::Fault& fault, const v1::NodeStatus& status) {
  const auto& findings = status.verdict().findings();
  const auto finding = std::ranges::find(findings, fault.device(), &v1::Finding::device);
  if (finding == findings.end()) return "";
  const auto& linked = finding->component().gpu_uuids();
  const auto& uuid = linked.size() == 1 ? linked[0] : finding->uuid();
  const auto gpu = std::ranges::find(status.gpus(), uuid, &v1::Gpu::uuid);
  if (gpu == status.gpus().end()) return "";
  const auto& address = gpu->pci_address();
  return address.find_first_not_of("0123456789abcdefABCDEF:.") == std::string::npos ? address : "";
}

std::string reset_command(const v1::Fault& fault, const v1::NodeStatus& status) {
  const auto address = pci_address_of(fault, status);
  if (has_amd_gpus(status)) {
    return "amd-smi reset --gpureset --gpu " + (address.empty() ? "all" : address);
  }
  return "nvidia-smi --gpu-reset" + (address.empty() ? "" : " -i " + address);
}

Advice advise_reboot(const NodeHealth& node) {
  if (node.slurm.state.empty()) return {"reboot the node", on_node(node, "systemctl reboot")};
  // After ASAP, Slurm 22.05 resumes even a node that was drained before.
  return {"reboot the node",
          fmt::format("scontrol reboot {}{}", node.slurm.is_out() ? "" : "ASAP ", node.slurm.name)};
}

Advice advise_on(const v1::Fault& fault, const NodeHealth& node) {
  if (fault.cause() == v1::Fault::PORT) {
    return {"look at the port, its cable and its switch", on_node(node, "ibstat")};
  }
  const auto step = fault.next_step();
  const bool takes_jobs = !node.slurm.state.empty() && !node.slurm.is_out();
  if (takes_jobs && (step == v1::Fault::RESET_GPU || step == v1::Fault::SERVICE)) {
    return {"take the node out of service first",
            set_state(node, "DRAIN Reason=" + name_of(fault.cause()))};
  }
  switch (step) {
    case v1::Fault::SERVICE:
      return {"have it serviced; this report has the evidence for a ticket",
              preheat_command(node, "report -o " + without_port(node.name) + ".html")};
    case v1::Fault::REBOOT: return advise_reboot(node);
    case v1::Fault::RESET_GPU:
      return {"once no job uses the GPU, reset it and check it",
              on_node(node, reset_command(fault, *node.status) + " && preheat check --deep")};
    case v1::Fault::END_PROCESS:
      return {"find the process and end it",
              on_node(node, has_amd_gpus(*node.status) ? "amd-smi process" : "nvidia-smi")};
    default:
      return {"wait, or check again now",
              preheat_command(
                  node, fault.cause() == v1::Fault::GPU_SLOW ? "check --deep" : "check --fresh")};
  }
}

}  // namespace

Advice advise(const NodeHealth& node) {
  if (node.slurm.has("powered_down")) {
    return {"power the node up, so that it is checked", set_state(node, "POWER_UP")};
  }
  if (node.slurm.is_in_transition()) return {"wait for Slurm's reboot or change of power", ""};
  if (node.status == nullptr) {
    return {"find out why preheatd gives no status", on_node(node, "preheat doctor")};
  }
  if (const auto faults = confirmed_faults(node.status->verdict()); !faults.empty()) {
    const auto urgency = [](const v1::Fault& fault) {
      return std::pair(checks::drains_by_default(fault.cause()), drasticness(fault));
    };
    return advise_on(*std::ranges::max_element(faults, {}, urgency), node);
  }
  const auto drain = own_drain(node.slurm);
  if (!drain || node.status->verdict().outcome() != v1::PASS) {
    return {"check again", preheat_command(node, "check --fresh")};
  }
  if (drain->resume_by_hand() || !is_only_drained(node.slurm)) {
    return {"it passes now, but only an operator resumes it", set_state(node, "RESUME")};
  }
  return {"it passes now; while draining is on, Slurm's health check resumes it", ""};
}

}  // namespace preheat::client
