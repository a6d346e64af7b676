#include "daemon/cache/agent/agent_main.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/error.h"
#include "common/users.h"
#include "daemon/cache/agent/agent.h"

namespace preheat::daemon::cache {
namespace {

using namespace std::chrono_literals;

constexpr gid_t no_group = 65534;

/// Nothing of the user's is touched before this has returned.
void drop_privileges(const internal::AgentSetup& setup) {
  const uid_t uid = setup.uid();
  // We run outside the job's cgroup, so when memory runs out, we are the first to go.
  if (const Descriptor score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)); score) {
    [[maybe_unused]] const auto written = write(score.get(), "1000", 4);
  }
  if (geteuid() != uid) {
    // The directory server is asked only when its answer matters: the store may want a group.
    const bool needs_account = !setup.has_gid() || !setup.sharing().store().empty();
    const auto user = needs_account ? find_user(uid) : std::nullopt;
    const gid_t gid = setup.has_gid() ? setup.gid() : user ? user->gid : no_group;
    auto groups = user ? groups_of(uid) : std::vector<gid_t>();
    if (user && gid != user->gid) groups.push_back(gid);
    become_user(uid, gid, groups);
  }
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  umask(077);
  if (chdir("/") != 0) fail_errno("cannot change to /");
}

/// Waits for an agent that is still saving.
Descriptor lock_user_directory(const fs::path& directory) {
  auto locked = open_file(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  for (const auto deadline = after(10s); flock(locked.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (Clock::now() >= deadline) fail_errno("cannot lock {}", directory.string());
    std::this_thread::sleep_for(2ms);
  }
  return locked;
}

}  // namespace

void run_agent(Channel& daemon) {
  internal::AgentSetup setup;
  if (!daemon.receive(setup)) return;
  drop_privileges(setup);
  // Before the lock, which a worker that is stuck in the kernel must not keep. Without its spawner
  // the agent ends, and the daemon starts another.
  std::optional<WorkerSpawner> spawner;
  if (!setup.sharing().store().empty()) spawner.emplace([&] { daemon.hang_up(); });
  const auto lock = lock_user_directory(setup.directory());
  std::mutex sending;
  const auto send = [&](const internal::AgentReply& reply) {
    const std::scoped_lock turn(sending);
    try {
      daemon.send(reply);
    } catch (const Error&) {
      // The daemon is gone, which the main thread is about to find.
    }
  };
  // Workers may be waiting for the store, so the process ends without unwinding.
  Agent agent(std::move(setup), send, spawner ? &*spawner : nullptr);
  _exit(run_program("preheat-helper", [&] {
    for (internal::AgentRequest request;;) {
      if (!daemon.is_readable(agent.release_overdue_jobs())) continue;
      if (!daemon.receive(request)) break;
      agent.accept(request);
    }
    agent.save();
    return 0;
  }));
}

}  // namespace preheat::daemon::cache
