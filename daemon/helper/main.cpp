// preheat-helper: preheatd's child for whatever can hang or belongs to a user.
#include "common/error.h"
#include "daemon/cache/agent/agent_main.h"
#include "daemon/helper/probe.h"

int main(int count, char** arguments) {
  return preheat::run_program("preheat-helper", [&] {
    const std::string_view role = count == 2 ? arguments[1] : "";
    auto parent = preheat::channel_to_parent();
    if (role == "probe") {
      preheat::daemon::serve_probe(parent);
    } else if (role == "cache-agent") {
      preheat::daemon::cache::run_agent(parent);
    } else {
      preheat::fail(preheat::Fault::bad_input, "preheatd starts this program; see preheat --help");
    }
    return 0;
  });
}
