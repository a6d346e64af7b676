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
  return {.name = "doctor",
          .help = "Check this node's set-up, and say how to mend each fault",
          .options = {{"--config", "FILE",
                       "The daemon's. Default: $PREHEAT_CONFIG, or /etc/preheat/preheat.toml",
                       [arguments](auto text) { arguments->config_file = text; }},
                      {"--timeout", "DURATION", "How long to wait for each thing. Default: 10s",
                       [arguments](auto text) { arguments->timeout = parse_timeout(text); }},
                      arguments->printer.option()},
          .action = [arguments] {
            const auto report = doctor::examine_node(arguments->config_file, arguments->timeout);
            arguments->printer.print(report, doctor::render);
            return static_cast<int>(doctor::exit_status_of(report));
          }};
}

Command examine_command() {
  return {.name = "examine", .action = [] {
            doctor::answer_examination();
            return 0;
          }};
}

}  // namespace preheat::client
