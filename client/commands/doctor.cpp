#include "client/doctor/doctor.h"

#include "client/commands/commands.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

struct DoctorArguments {
  std::string config_file;
  Seconds timeout = 10s;
  Printer printer;
};

Seconds parse_timeout(std::string_view text) {
  const auto timeout = parse_duration(text);
  if (timeout < 1s || timeout > 1h) fail(Fault::bad_input, "\"{}\" is not from 1s to 1h", text);
  return timeout;
}

}  // namespace

Command doctor_command() {
  const auto arguments = std::make_shared<DoctorArguments>();
  return {
      .name = "doctor",
      .help = "Check this node's set-up, and say how to fix each fault",
      .options =
          {{"--config", "FILE",
            "The daemon's configuration. Default: $PREHEAT_CONFIG, or /etc/preheat/preheat.toml",
            [arguments](auto text) { arguments->config_file = text; }},
           {"--timeout", "DURATION", "Timeout for each step. Default: 10s",
            [arguments](auto text) { arguments->timeout = parse_timeout(text); }},
           arguments->printer.option()},
      .action = [arguments] {
        const auto report = doctor::diagnose_node(arguments->config_file, arguments->timeout);
        arguments->printer.print(report, doctor::render);
        return static_cast<int>(doctor::exit_status_of(report));
      }};
}

Command doctor_child_command() {
  return {.name = "doctor-child", .action = [] {
            doctor::run_child();
            return 0;
          }};
}

}  // namespace preheat::client
