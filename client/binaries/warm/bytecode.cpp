#include "client/binaries/warm/bytecode.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "client/binaries/python_sources.h"
#include "client/binaries/targets.h"
#include "client/launch/managed_job.h"
#include "client/launch/python_cache.h"
#include "client/output/printer.h"
#include "common/text.h"

namespace preheat::client {
namespace {

constexpr const char* compile_sources_text =
#include "compile_sources.py.inc"
    ;

/// Starting an interpreter takes as long as compiling a few files.
constexpr std::size_t least_files_per_worker = 16;

struct PythonEnvironment {
  fs::path interpreter;
  v1::WarmedBytecode counts;
  std::vector<PythonSource> in_place;
  std::vector<PythonSource> for_cache;
};

/// A broken link counts as found: no other Python is sure to have the environment's version.
fs::path find_interpreter(const fs::path& directory, const Environment& environment) {
  std::vector<fs::path> candidates{directory / "bin/python3", directory / "bin/python"};
  for (auto above = fs::absolute(directory); !cache_tag_in(above).empty();
       above = above.parent_path()) {
    if (cache_tag_in(above.filename()).empty()) continue;
    candidates.push_back(above.parent_path().parent_path() / "bin" / above.filename());
  }
  for (const auto& candidate : candidates) {
    if (std::error_code ignored; fs::exists(fs::symlink_status(candidate, ignored)))
      return candidate;
  }
  if (const auto found = find_program("python3", value_of(environment, "PATH"))) return *found;
  fail(Fault::bad_input, "{} has no bin/python3, and there is none on the PATH",
       directory.string());
}

/// Isolated, so that it runs none of the environment's own code.
Launch python_launch(const fs::path& interpreter, const char* program, const WarmOptions& options) {
  return {.arguments = {interpreter, "-ISB", "-Wignore", "-c", program},
          .environment = options.environment};
}

std::string cache_tag_of(const fs::path& interpreter, const WarmOptions& options) {
  constexpr const char* program =
      "import sys; sys.version_info >= (3, 7) or sys.exit('it is older than Python 3.7');"
      "print(sys.implementation.cache_tag)";
  try {
    return std::string(trim(capture_output(python_launch(interpreter, program, options),
                                           after(options.module_time_limit))));
  } catch (const Error& error) {
    fail(Fault::bad_input, "cannot use the interpreter {}: {}", interpreter.string(), error.what());
  }
}

bool can_write_bytecode(const fs::path& source) {
  const auto directory = source.parent_path();
  return access((directory / "__pycache__").c_str(), W_OK) == 0 ||
         (errno == ENOENT && access(directory.c_str(), W_OK) == 0);
}

PythonEnvironment plan_compiling(const fs::path& directory, const WarmOptions& options) {
  if (std::error_code error; !fs::is_directory(directory, error)) {
    fail(Fault::bad_input, "{}: {}; name a Python environment", directory.string(),
         error ? error.message() : "not a directory");
  }
  PythonEnvironment plan{.interpreter = find_interpreter(directory, options.environment)};
  const auto sources = find_python_sources(directory, cache_tag_of(plan.interpreter, options));
  if (sources.empty()) fail(Fault::bad_input, "{} holds no Python sources", directory.string());
  auto& counts = plan.counts;
  *counts.mutable_before() = count_bytecode(directory, sources);
  for (const auto& source : sources) {
    if (source.has_bytecode) continue;
    if (access(source.path.c_str(), R_OK) != 0) {
      counts.set_invalid(counts.invalid() + 1);
    } else if (can_write_bytecode(source.path)) {
      plan.in_place.push_back(source);
    } else if (source.is_test) {  // Every node would restore them, and hardly a job imports one.
      counts.set_skipped_tests(counts.skipped_tests() + 1);
    } else {
      plan.for_cache.push_back(source);
    }
  }
  return plan;
}

std::string run_worker(Launch launch, const std::string& paths, Deadline deadline) {
  const Descriptor input(memfd_create("sources", MFD_CLOEXEC));
  write_all(input.get(), paths, "the list of sources");
  lseek(input.get(), 0, SEEK_SET);
  launch.input = input.get();
  return capture_output(std::move(launch), deadline);
}

class BytecodeWarming {
 public:
  BytecodeWarming(Slots& slots, const WarmOptions& options, v1::WarmReport& report)
      : slots_(slots), options_(options), report_(report) {}

  void compile_in_place(PythonEnvironment& plan) {
    plan.counts.set_compiled_in_place(compile(plan, plan.in_place, {}));
  }

  /// As a job of the user, so that the entries are counted and published.
  void compile_into_cache(std::span<PythonEnvironment> plans) {
    auto environment = options_.environment;
    environment["PREHEAT_WITH"] += ",python";
    ManagedJob job(environment, "preheat warm");
    const auto startup = install_python_startup(job.environment());
    if (startup.empty()) {
      job.finish();
      return add_problem(report_,
                         "some sources are read-only, and the python cache is not available to "
                         "you here; their bytecode is still missing");
    }
    report_.set_cache_directory(value_of(job.environment(), python_cache_variable));
    for (auto& plan : plans) {
      plan.counts.set_compiled_into_cache(compile(plan, plan.for_cache, startup));
    }
    job.finish();
    if (!describe_this_node().cache().shared_store().empty()) publish_caches(report_);
  }

 private:
  /// Returns how many were compiled. `startup` is empty to compile in place.
  std::uint64_t compile(PythonEnvironment& plan, std::vector<PythonSource> sources,
                        const fs::path& startup) {
    if (sources.empty()) return 0;
    std::size_t workers = 1;
    while (workers * least_files_per_worker < sources.size() && slots_.allow(workers + 1))
      ++workers;
    report_.set_workers(std::max(report_.workers(), static_cast<std::uint32_t>(workers)));
    if (!options_.quiet) {
      print_notice(fmt::format("compiling {} {}", counted(sources.size(), "Python source"),
                               startup.empty() ? "in place" : "into the python cache"));
    }
    std::ranges::sort(sources, std::greater(), &PythonSource::bytes);
    std::vector<std::string> lists(workers);
    for (std::size_t index = 0; index < sources.size(); ++index) {
      lists[index % workers] += sources[index].path.string() + '\0';
    }
    auto launch = python_launch(plan.interpreter, compile_sources_text, options_);
    if (!startup.empty()) launch.arguments.push_back(startup);
    const auto outcomes = run_workers(launch, lists);
    auto& counts = plan.counts;
    counts.set_invalid(counts.invalid() + std::ranges::count(outcomes, 'i'));
    counts.set_already_cached(counts.already_cached() + std::ranges::count(outcomes, 'a'));
    return std::ranges::count(outcomes, 'c');
  }

  /// The letters that compile_sources.py prints.
  std::string run_workers(const Launch& launch, const std::vector<std::string>& lists) {
    std::vector<std::future<std::string>> workers;
    workers.reserve(lists.size());
    for (const auto& list : lists) {
      workers.push_back(std::async(std::launch::async, run_worker, launch, list,
                                   after(options_.module_time_limit)));
    }
    std::string outcomes;
    for (auto& worker : workers) {
      try {
        outcomes += worker.get();
      } catch (const Error& error) {
        add_problem(report_, error.what());
      }
    }
    slots_.keep(1);
    return outcomes;
  }

  Slots& slots_;
  const WarmOptions& options_;
  v1::WarmReport& report_;
};

}  // namespace

v1::WarmReport warm_bytecode(std::span<const fs::path> directories, Slots& slots,
                             const WarmOptions& options) {
  const auto began = Clock::now();
  std::vector<PythonEnvironment> plans;
  for (const auto& directory : directories) plans.push_back(plan_compiling(directory, options));
  v1::WarmReport report;
  BytecodeWarming warming(slots, options, report);
  for (auto& plan : plans) warming.compile_in_place(plan);
  if (std::ranges::any_of(plans, [](const auto& plan) { return !plan.for_cache.empty(); })) {
    warming.compile_into_cache(plans);
  }
  for (const auto& plan : plans) *report.add_bytecode() = plan.counts;
  report.set_seconds(seconds_since(began));
  return report;
}

}  // namespace preheat::client
