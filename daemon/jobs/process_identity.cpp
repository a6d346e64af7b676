#include "daemon/jobs/process_identity.h"

#include "common/process.h"
#include "common/text.h"

namespace preheat::daemon {

v1::ProcessIdentity identify_process(pid_t pid) {
  static const std::string boot_id(
      trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or("")));
  v1::ProcessIdentity identity;
  const auto facts = facts_of_process(pid);
  if (!facts || facts->ended) return identity;
  identity.set_pid(pid);
  identity.set_start_ticks(facts->start_ticks);
  identity.set_boot_id(boot_id);
  return identity;
}

bool is_alive(const v1::ProcessIdentity& process) {
  const auto now = identify_process(process.pid());
  return now.pid() != 0 && now.start_ticks() == process.start_ticks() &&
         now.boot_id() == process.boot_id();
}

}  // namespace preheat::daemon
