#include "client/hooks/slurm_setup.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <thread>

#include "client/hooks/watchdog.h"
#include "common/error.h"
#include "common/run_directory.h"
#include "common/slurm/gres.h"
#include "common/slurm/private_directories.h"
#include "common/slurm/run_files.h"
#include "common/slurm/slurmd.h"
#include "common/text.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;
using internal::GresOrder;
using internal::SlurmSetup;

enum class Ask { never, once, until_known };

std::map<fs::path, std::string> read_matching_files(const fs::path& pattern) {
  glob_t found{};
  glob(pattern.c_str(), GLOB_NOMAGIC, nullptr, &found);
  const std::vector<fs::path> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::map<fs::path, std::string> texts;
  for (const auto& file : files) texts[file] = read_file(file);
  return texts;
}

std::int64_t gres_conf_changed_at(const SlurmSetup& setup) {
  struct stat facts {};
  stat(fs::path(setup.conf_file()).replace_filename("gres.conf").c_str(), &facts);
  return facts.st_mtim.tv_sec * 1'000'000'000 + facts.st_mtim.tv_nsec;
}

bool is_for(const SlurmSetup& setup, const SlurmdProcess& slurmd) {
  return setup.slurmd_pid() == slurmd.pid && setup.slurmd_start_ticks() == slurmd.start_ticks;
}

bool has_asked_slurmd(const SlurmSetup& setup) {
  return setup.has_gres_order() &&
         setup.gres_order().gres_conf_changed_at() == gres_conf_changed_at(setup);
}

/// The slurmd that started this hook, or else the one that is known, or else any.
std::optional<SlurmdProcess> find_slurmd(const SlurmAncestor& ancestor, const SlurmSetup& known) {
  if (ancestor.slurmd) return ancestor.slurmd;
  const auto facts = facts_of_process(known.slurmd_pid());
  if (facts && !facts->ended && facts->start_ticks == known.slurmd_start_ticks()) {
    return SlurmdProcess{known.slurmd_pid(), facts->start_ticks};
  }
  return find_running_slurmd();
}

/// The hooks of several jobs may get here at once.
Descriptor take_turn(const fs::path& run_directory, Deadline deadline) {
  make_own_directory(run_directory, 0755);
  auto lock = open_file(run_directory / ".slurm-setup.lock", O_RDWR | O_CREAT | O_NOFOLLOW);
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (Clock::now() >= deadline) fail(Fault::busy, "another hook is still waiting for slurmd -G");
    std::this_thread::sleep_for(10ms);
  }
  return lock;
}

/// slurmd prints its GRES as log lines, on the standard error.
GresOrder ask_slurmd(Launch launch, Deadline deadline) {
  const Descriptor log(memfd_create("slurmd", MFD_CLOEXEC));
  if (!log) fail_errno("cannot run slurmd -G");
  launch.output = launch.errors = log.get();
  const auto ending = Process(launch).wait(deadline);
  if (!ending) fail(Fault::unavailable, "slurmd -G timed out");
  const auto text = read_file(fmt::format("/proc/self/fd/{}", log.get()));
  if (ending->succeeded()) return parse_gres_order(text);
  const auto lines = split(text, "\n");
  fail(Fault::unavailable, "slurmd -G {}: {}", ending->describe(),
       printable(lines.empty() ? "it printed nothing" : lines.back(), 200));
}

/// `slurmd -G` reads the files as they are now, and the running slurmd may not have. So an order
/// that differs from this slurmd's earlier one is not believed.
void learn_gres_order(GresOrder& order, const Launch& query, Deadline deadline) {
  const auto same_files = [](const GresOrder::Gpu& one, const GresOrder::Gpu& other) {
    return std::ranges::equal(one.device_files(), other.device_files());
  };
  try {
    auto now = ask_slurmd(query, deadline);
    resolve_device_files(now, "/sys");
    if (!order.gpus().empty() && !std::ranges::equal(order.gpus(), now.gpus(), same_files)) {
      fail(Fault::unavailable, "the GRES has changed, and slurmd has not been restarted since");
    }
    *order.mutable_gpus() = now.gpus();
    order.clear_problem();
  } catch (const Error& error) {
    order.set_problem(printable(error.what()));
    log_from_hook("Slurm's order of the GPUs is not known: " + order.problem());
  }
}

void read_configuration(SlurmSetup& setup, const SlurmdCommand& command) {
  const auto own_path = environment_variable("PATH");
  setup.set_search_path(printable(own_path + ":" + command.search_path(), 8000));
  setup.set_node_name(printable(environment_variable("SLURMD_NODENAME")));
  // Slurm tells the prolog, and not the health check.
  fs::path file = environment_variable("SLURM_CONF");
  if (!file.is_absolute()) file = command.conf_file();
  if (file.empty()) file = setup.conf_file();
  if (file.empty()) file = find_default_slurm_conf(setup.search_path());
  setup.set_conf_file(printable(file.string()));
  try {
    *setup.mutable_private_directories() =
        read_private_directories(file, setup.node_name(), read_matching_files);
  } catch (const Error& error) {
    log_from_hook(fmt::format("the jobs' private directories are not known: {}", error.what()));
  }
}

SlurmSetup update_setup(const fs::path& run_directory, const SlurmdProcess& slurmd, Ask ask,
                        bool is_in_job, Deadline deadline) {
  const auto turn = take_turn(run_directory, deadline);
  auto setup = read_slurm_setup(run_directory).value_or(SlurmSetup());
  if (!is_for(setup, slurmd)) setup.clear_gres_order();
  setup.set_slurmd_pid(slurmd.pid);
  setup.set_slurmd_start_ticks(slurmd.start_ticks);
  const auto command = read_command(slurmd);
  read_configuration(setup, command);
  const auto save = [&] {
    replace_file(slurm_setup_file(run_directory), setup.SerializeAsString(), 0644,
                 Durability::process_crash);
    return setup;
  };
  const bool retries = ask == Ask::until_known && !setup.gres_order().problem().empty();
  if (ask == Ask::never || (has_asked_slurmd(setup) && !retries)) return save();

  // Nobody may rely on the earlier order meanwhile, or if this hook is killed.
  auto& order = *setup.mutable_gres_order();
  if (order.problem().empty()) order.set_problem("slurmd -G has not been run to its end yet");
  save();
  if (is_in_job) {
    // With PrologFlags=RunInJob, AutoDetect would find only this job's GPUs.
    order.set_problem("only the health check can ask slurmd, and it has not run yet");
  } else {
    learn_gres_order(order, command.gres_query(setup.conf_file(), setup.node_name()), deadline);
  }
  order.set_gres_conf_changed_at(gres_conf_changed_at(setup));
  return save();
}

void update_or_log(const std::function<void(const SlurmAncestor&)>& update) {
  if (environment_variable("SLURMD_NODENAME").empty()) return;  // Not run by Slurm.
  try {
    update(find_slurm_ancestor());
  } catch (const std::exception& error) {
    log_from_hook(fmt::format("Slurm's set-up is not known: {}", error.what()));
  }
}

}  // namespace

SlurmSetup refresh_slurm_setup(const fs::path& run_directory) {
  auto known = read_slurm_setup(run_directory).value_or(SlurmSetup());
  update_or_log([&](const SlurmAncestor& ancestor) {
    if (const auto slurmd = find_slurmd(ancestor, known)) {
      const auto ask = ancestor.is_in_job ? Ask::never : Ask::until_known;
      known = update_setup(run_directory, *slurmd, ask, ancestor.is_in_job, after(20s));
    }
  });
  return known;
}

SlurmSetup ensure_slurm_setup(const fs::path& run_directory, bool needs_gpu_order,
                              const std::function<void()>& before_waiting) {
  auto known = read_slurm_setup(run_directory).value_or(SlurmSetup());
  update_or_log([&](const SlurmAncestor& ancestor) {
    const auto slurmd = find_slurmd(ancestor, known);
    if (!slurmd) return;
    if (is_for(known, *slurmd) && (!needs_gpu_order || has_asked_slurmd(known))) return;
    before_waiting();
    known = update_setup(run_directory, *slurmd, needs_gpu_order ? Ask::once : Ask::never,
                         ancestor.is_in_job, after(prolog_slurmd_timeout));
  });
  return known;
}

}  // namespace preheat::client
