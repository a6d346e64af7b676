#include "daemon/cache/agent/agent_main.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "common/error.h"
#include "common/users.h"
#include "daemon/cache/agent/agent.h"

namespace preheat::daemon {
namespace {

using namespace std::chrono_literals;

constexpr gid_t no_group = 65534;

/// Nothing of the user's is touched before this has returned.
void become_user(const internal::AgentSetup& setup) {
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
    const int grouped = user ? initgroups(user->name.c_str(), gid) : setgroups(0, nullptr);
    if (grouped != 0 || setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0 ||
        geteuid() != uid) {
      fail_errno("cannot become uid {}", uid);
    }
    prctl(PR_SET_DUMPABLE, 0);  // The user may kill us, but not read or steer us.
  }
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  umask(077);
  if (chdir("/") != 0) fail_errno("cannot change to /");
}

/// Waits for a keeper that is still saving.
Descriptor lock_user_directory(const fs::path& directory) {
  auto locked = open_file(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  for (const auto deadline = after(10s); flock(locked.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (Clock::now() >= deadline) fail_errno("cannot lock {}", directory.string());
    std::this_thread::sleep_for(2ms);
  }
  return locked;
}

}  // namespace

void run_keeper(Channel& daemon) {
  internal::AgentSetup setup;
  if (!daemon.receive(setup)) return;
  become_user(setup);
  const auto lock = lock_user_directory(setup.directory());
  std::mutex sending;
  Keeper keeper(std::move(setup), [&](const internal::AgentReply& reply) {
    const std::scoped_lock turn(sending);
    try {
      daemon.send(reply);
    } catch (const Error&) {
      // The daemon is gone, which the main thread is about to find.
    }
  });
  // Other threads may be waiting for the store, so the process ends without unwinding.
  try {
    for (internal::AgentRequest request; daemon.receive(request);) {
      std::thread([&keeper, request] { keeper.handle(request); }).detach();
    }
    keeper.save();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "preheat-helper: %s\n", error.what());
    _exit(static_cast<int>(exit_status_of(error)));
  }
  _exit(0);
}

}  // namespace preheat::daemon
