// preheatd: holds one node's state, and decides.
#include <unistd.h>

#include <cstdlib>

#include "common/command_line.h"
#include "common/error.h"
#include "daemon/lifecycle.h"

namespace preheat::daemon {
namespace {

int run(int count, const char* const* arguments) {
  ConfigSources sources{.uid = geteuid()};
  bool check_only = false;
  const auto setting = [&](const std::string& name, const char* value_name, const char* help) {
    auto key = name.substr(2);
    std::ranges::replace(key, '-', '_');
    return Command::Option{name, value_name, help,
                           [&sources, key](auto text) { sources.flags[key] = text; }};
  };
  const Command program{
      .name = "preheatd",
      .help = "Warm JIT caches, verified benchmarks and their metrics, for one node",
      .options =
          {{"--config", "FILE", "Default: /etc/preheat/preheat.toml, if it exists",
            [&](auto text) { sources.file = text; }},
           setting("--run-dir", "DIR", "Holds the socket. Default: /run/preheat as root"),
           setting("--state-dir", "DIR", "Holds the history. Default: /var/lib/preheat as root"),
           setting("--local-dir", "DIR", "Keep the caches here. Default: the best local disk"),
           setting("--shared-store", "TEMPLATE",
                   "Share caches through this directory; takes {user}, {uid} and {home}"),
           setting("--metrics-listen", "HOST:PORT", "Or off. Default: 127.0.0.1:9748"),
           setting("--sysfs", "DIR", "Default: /sys"),
           setting("--kernel-log", "FILE", "Or off. Default: /dev/kmsg"),
           flag("--private", "Serve only this user, and exit when idle", sources.private_daemon),
           flag("--check-config", "Check the configuration and exit", check_only)},
      .action = [&] {
        if (check_only) {
          static_cast<void>(load_config(sources));
          fmt::print("the configuration is good\n");
        } else {
          serve(sources);
        }
        return 0;
      }};
  return run_command_line(program, count, arguments);
}

}  // namespace
}  // namespace preheat::daemon

int main(int count, char** arguments) {
  // Current releases of gRPC would log the end of every connection.
  setenv("GRPC_VERBOSITY", "ERROR", /*replace=*/0);
  return preheat::run_program("preheatd", [&] { return preheat::daemon::run(count, arguments); });
}
