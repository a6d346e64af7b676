#include "client/binaries/warm/warm.h"

#include <csignal>

#include "client/binaries/inspection.h"
#include "client/binaries/targets.h"
#include "client/binaries/warm/warming.h"
#include "client/launch/job_variables.h"
#include "client/launch/managed_job.h"
#include "client/output/inspection_text.h"
#include "client/output/printer.h"
#include "common/cuda_cache.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

bool has_cuda_code(const ScannedFile& file) {
  return std::ranges::count(file.binary.modules, Module::Platform::cuda, &Module::platform) > 0;
}

bool has_ptx(const ScannedFile& file) {
  return std::ranges::any_of(file.binary.modules, [](const Module& module) {
    return std::ranges::count(module.images, ImageKind::ptx, &Image::kind) > 0;
  });
}

/// Reports the files that compiling ahead of time cannot help.
void report_unwarmable_files(v1::WarmReport& report, const v1::Inspection& inspection) {
  for (const auto& file : inspection.files()) {
    for (const auto& fit : file.fits()) {
      if (fit.verdict() == v1::Fit::NO_IMAGE) {
        add_problem(report, fmt::format("{}: has no image for {}", file.path(), fit.arch()));
      } else if (fit.verdict() == v1::Fit::JIT && !fit.reason().empty()) {
        add_problem(report, fmt::format("{}: {}", file.path(), fit.reason()));
      }
    }
  }
}

v1::WarmReport warm_in_job(std::span<const ScannedFile> files, Slots& slots,
                           const WarmOptions& options) {
  if (is_on(options.environment, "CUDA_CACHE_DISABLE")) {
    fail(Fault::bad_input, "CUDA_CACHE_DISABLE is set, so the driver would keep nothing");
  }
  ManagedJob job(options.environment, "preheat warm");
  const auto node = describe_this_node();
  auto targets = targets_among({&node, 1});
  std::erase_if(targets, [](const Target& target) { return !CudaArch::parse(target.arch); });
  std::vector<unsigned> capabilities;
  capabilities.reserve(targets.size());
  for (const auto& target : targets)
    capabilities.push_back(CudaArch::parse(target.arch)->capability);
  if (targets.empty()) {
    fail(Fault::unavailable, "{}; warm needs the kind of GPU that the job will get",
         node.problems().empty() ? "this node has no NVIDIA GPU" : node.problems(0));
  }
  const std::string directory = cuda_cache_directory(job.environment());
  if (directory.empty()) fail(Fault::bad_input, "neither CUDA_CACHE_PATH nor HOME names a cache");
  const bool is_managed = node.has_cache() && directory.starts_with(node.cache().path() + "/");
  const bool is_shared = is_managed && !node.cache().shared_store().empty();

  WarmingPlan plan{.pool = {job.environment(), options.module_time_limit, options.heartbeat},
                   .cache_is_per_driver = is_managed,
                   .progress = [&](const std::string& line) {
                     if (!options.quiet) print_notice(line);
                   }};
  if (!options.for_this_task) plan.rank = task_rank(options.environment, is_shared);
  auto report = warm_items(find_work(files, capabilities), slots, plan);
  for (const auto& module : report.modules()) {
    if (module.outcome() != v1::WarmedModule::FAILED) continue;
    print_notice(fmt::format("{}: the module at byte {}: {}", module.path(), module.offset(),
                             module.error()));
  }
  report_unwarmable_files(report, inspect(files, targets, 0));
  job.finish();
  if (is_shared && !options.for_this_task && !report.modules().empty()) publish_caches(report);
  return report;
}

void stop_if_signalled() {
  sigset_t pending;
  sigpending(&pending);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    if (sigismember(&pending, number) == 1) fail(Fault::unavailable, "interrupted");
  }
}

}  // namespace

void add_problem(v1::WarmReport& report, const std::string& problem) {
  report.add_problems(printable(problem));
  print_notice(problem);
}

void publish_caches(v1::WarmReport& report) {
  try {
    std::ignore =
        connect_to_this_node().call<v1::SyncCachesResponse>(v1::SyncCachesRequest(), after(10min));
    report.set_published(true);
  } catch (const Error& error) {
    add_problem(report, fmt::format("cannot publish: {}", error.what()));
  }
}

v1::WarmReport warm(std::span<const ScannedFile> files, Slots& slots, const WarmOptions& options) {
  const auto began = Clock::now();
  v1::WarmReport report;
  for (const auto& file : files) {
    if (file.error.empty() || (file.is_foreign && options.for_this_task)) continue;
    add_problem(report, fmt::format("{}: {}", file.path.string(), file.error));
  }
  // `preheat warm` also reports missing images. A program that is about to run does so itself.
  if (std::ranges::any_of(files, options.for_this_task ? has_ptx : has_cuda_code)) {
    report.MergeFrom(warm_in_job(files, slots, options));
  }
  report.set_seconds(seconds_since(began));
  return report;
}

void warm_before_running(const std::string& program, const Environment& environment, bool quiet) {
  try {
    Slots slots(std::nullopt, value_of(environment, "MAKEFLAGS"));
    const auto path = find_program(program, value_of(environment, "PATH"));
    if (std::error_code error; !path || !fs::is_regular_file(*path, error)) return;
    const auto report = warm(scan_files({*path}), slots,
                             {.environment = environment,
                              .for_this_task = true,
                              .quiet = quiet,
                              .heartbeat = stop_if_signalled});
    if (!quiet) print_notice(fmt::format("warming {}: {}", program, describe_warming(report)));
  } catch (const std::exception& error) {
    print_notice(fmt::format("cannot warm {}: {}", program, error.what()));
  }
}

}  // namespace preheat::client
