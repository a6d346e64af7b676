#include "client/binaries/inspection.h"
#include "client/binaries/python_sources.h"
#include "client/binaries/targets.h"
#include "client/commands/commands.h"
#include "client/fleet/fleet.h"
#include "client/fleet/folding.h"
#include "client/output/inspection_text.h"
#include "common/cuda_cache.h"

namespace preheat::client {
namespace {

struct InspectArguments {
  std::vector<fs::path> paths;
  std::vector<Target> targets;
  std::string driver;
  Fleet fleet;
  Printer printer;
};

void add_architectures(InspectArguments& arguments, std::string_view list) {
  const auto names = split(list, ",; ");
  for (const auto name : names.empty() ? std::vector{list} : names) {
    const auto arch = parse_gpu_arch(name);
    if (std::ranges::count(arguments.targets, arch, &Target::arch) == 0) {
      arguments.targets.push_back({arch, ""});
    }
  }
}

void set_driver(InspectArguments& arguments, std::string_view version) {
  if (!driver_branch(version)) {
    fail(Fault::bad_input, "\"{}\" is not a version of NVIDIA's driver; write it like 535.183.01",
         version);
  }
  arguments.driver = printable(version);
}

int run(const InspectArguments& arguments) {
  std::vector<v1::NodeStatus> nodes;
  std::vector<v1::Unanswered> unanswered;
  if (arguments.fleet.is_named()) {
    if (!arguments.targets.empty()) fail(Fault::bad_input, "give --arch or -w, not both");
    auto answers = arguments.fleet.ask<v1::GetStatusResponse>(v1::GetStatusRequest());
    for (const auto& answer : answers.responded) nodes.push_back(answer.response.status());
    unanswered = std::move(answers.unanswered);
    const auto reasons = render_unanswered(unanswered);
    for (const auto line : split(reasons, "\n")) print_notice(line);
  } else if (arguments.targets.empty()) {
    nodes.push_back(describe_this_node());
  }
  auto targets = nodes.empty() ? arguments.targets : targets_among(nodes);
  if (targets.empty()) {
    if (nodes.size() == 1) std::ranges::for_each(nodes.front().problems(), print_notice);
    print_notice("found no GPU to judge for; name one with --arch, or nodes with -w");
  }
  for (auto& target : targets) {
    if (!arguments.driver.empty() && CudaArch::parse(target.arch)) target.driver = arguments.driver;
  }
  const bool is_managed =
      std::ranges::any_of(nodes, [](const auto& node) { return node.has_cache(); });
  const auto limit = cuda_cache_limit(
      current_environment(), is_managed ? largest_cuda_cache_bytes : default_cuda_cache_bytes);

  auto inspection = inspect(scan_files(arguments.paths), targets, limit);
  for (const auto& path : arguments.paths) {
    const auto sources = find_python_sources(path);
    if (!sources.empty()) *inspection.add_bytecode() = count_bytecode(path, sources);
  }
  for (const auto& file : inspection.files()) {
    if (!file.error().empty()) print_notice(fmt::format("{}: {}", file.path(), file.error()));
  }
  arguments.printer.print(inspection, render_inspection);
  const auto status = exit_status_of(inspection);
  return static_cast<int>(status == ExitStatus::good ? exit_status_of(unanswered) : status);
}

}  // namespace

Command inspect_command() {
  const auto arguments = std::make_shared<InspectArguments>();
  return {.name = "inspect",
          .help = "Tell whether binaries are native to a GPU, would be compiled, or would fail",
          .options = arguments->fleet.with_options(
              {{.names = "FILE",
                .value_name = "PATH",
                .help = "Programs, libraries, archives, fat binaries or directories",
                .set = [arguments](auto text) { arguments->paths.emplace_back(text); },
                .required = true,
                .repeated = true},
               {.names = "--arch",
                .value_name = "ARCH",
                .help = "Such as sm_90, 9.0 or gfx90a. Default: this node's GPUs",
                .set = [arguments](auto text) { add_architectures(*arguments, text); },
                .repeated = true},
               {"--driver", "VERSION", "NVIDIA's driver, such as 535. Default: the GPUs' own",
                [arguments](auto text) { set_driver(*arguments, text); }},
               arguments->printer.option()}),
          .action = [arguments] { return run(*arguments); }};
}

}  // namespace preheat::client
