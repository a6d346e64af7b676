#include "client/binaries/targets.h"

#include <algorithm>

#include "client/rpc/connection.h"
#include "common/channel.h"
#include "common/installation.h"
#include "common/text.h"
#include "preheat/internal/probe.pb.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

constexpr auto time_limit = 10s;

/// The AMD GPUs when `nvml_library` is empty.
void probe_gpus(const std::string& nvml_library, v1::NodeStatus& node) {
  Launch launch{.arguments = {sibling_program("preheat-helper"), "probe"},
                .environment = current_environment()};
  launch.environment["HWLOC_PLUGINS_PATH"] = "";  // Its plug-ins load GPU runtimes.
  internal::ProbeRequest request;
  request.mutable_devices()->set_sysfs("/sys");
  request.mutable_devices()->set_nvml_library(nvml_library);
  internal::ProbeResponse response;
  try {
    ChildChannel(launch, mebibyte).call(request, response, after(time_limit));
  } catch (const Error& error) {
    response.set_error(printable(error.what()));
  }
  if (response.has_error()) node.add_problems("cannot read this node's GPUs: " + response.error());
  node.mutable_gpus()->MergeFrom(response.inventory().gpus());
  node.mutable_problems()->MergeFrom(response.inventory().problems());
}

}  // namespace

v1::NodeStatus describe_this_node() {
  try {
    return connect_to_this_node()
        .call<v1::GetStatusResponse>(v1::GetStatusRequest(), after(time_limit))
        .status();
  } catch (const Error&) {
    v1::NodeStatus node;
    probe_gpus("libnvidia-ml.so.1", node);
    if (std::error_code error; fs::exists("/sys/class/kfd", error)) probe_gpus("", node);
    return node;
  }
}

std::vector<Target> targets_among(std::span<const v1::NodeStatus> nodes) {
  std::vector<Target> targets;
  for (const auto& node : nodes) {
    for (const auto& gpu : node.gpus()) {
      if (gpu.arch().empty()) continue;
      const auto driver = gpu.vendor() == v1::NVIDIA ? gpu.driver() : "";
      const auto known = std::ranges::find(targets, gpu.arch(), &Target::arch);
      if (known == targets.end()) {
        targets.push_back({gpu.arch(), driver});
      } else if (driver_branch(driver).value_or(~0U) < driver_branch(known->driver).value_or(~0U)) {
        known->driver = driver;
      }
    }
  }
  return targets;
}

}  // namespace preheat::client
