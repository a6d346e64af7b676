#include "common/feature_switches.h"

#include <unistd.h>

#include "client/commands/commands.h"
#include "client/fleet/report.h"
#include "common/run_directory.h"

namespace preheat::client {
namespace {

struct SwitchArguments {
  bool turns_off = false;
  std::vector<Feature> features;
  Fleet fleet;
  Printer printer;
};

/// Root switches the system's daemon, and so do others where there is one.
fs::path run_directory_to_switch() {
  const auto directories = run_directories();
  std::error_code ignored;
  return geteuid() == 0 || fs::exists(directories.front(), ignored) ? directories.front()
                                                                    : directories.back();
}

v1::SwitchFeaturesRequest switch_request(const SwitchArguments& arguments) {
  v1::SwitchFeaturesRequest request;
  auto& names = *(arguments.turns_off ? request.mutable_disable() : request.mutable_enable());
  for (const auto feature : arguments.features) names.Add(std::string(feature_name(feature)));
  return request;
}

/// The run directory's owner needs no running daemon. Other operators go through it.
v1::SwitchFeaturesResponse switch_this_node(const SwitchArguments& arguments) {
  const auto directory = run_directory_to_switch();
  if (geteuid() != 0 && belongs_to_another_user(directory)) {
    try {
      return Connection::local(directory).call<v1::SwitchFeaturesResponse>(
          switch_request(arguments), after(std::chrono::seconds(10)));
    } catch (const NoDaemon&) {
      fail(Fault::denied,
           "only root may switch preheat on or off while preheatd is not running; for one job, set "
           "PREHEAT_DISABLE=1");
    }
  }
  const FeatureSwitches switches(directory);
  make_own_directory(switches.directory(), 0755);
  for (const auto feature : arguments.features) switches.set_off(feature, arguments.turns_off);
  v1::SwitchFeaturesResponse response;
  for (const auto& name : switches.disabled()) response.add_disabled(name);
  return response;
}

int switch_features(const SwitchArguments& arguments) {
  const auto render = [&](const v1::SwitchFeaturesResponse& response) {
    const std::vector<std::string> names(response.disabled().begin(), response.disabled().end());
    return fmt::format("Disabled{}: {}\n", arguments.fleet.is_named() ? "" : " on this node",
                       names.empty() ? "nothing" : printable(join(names, ", ")));
  };
  if (arguments.fleet.is_named()) {
    return ask_and_print<v1::SwitchFeaturesResponse>(arguments.fleet, arguments.printer,
                                                     switch_request(arguments), {}, render);
  }
  arguments.printer.print(switch_this_node(arguments), render);
  return 0;
}

Command switch_command(const char* name, const char* help, bool turns_off) {
  const auto arguments = std::make_shared<SwitchArguments>();
  arguments->turns_off = turns_off;
  auto& features = arguments->features;
  return {.name = name,
          .help = help,
          .options = arguments->fleet.with_options(
              {{.names = "WHAT",
                .value_name = "caches|sharing|checks|drain",
                .help = "Default: all four",
                .set = [&features](auto text) { features.push_back(parse_feature(text)); },
                .repeated = true},
               arguments->printer.option()}),
          .action = [arguments, &features] {
            if (features.empty()) features.assign(all_features.begin(), all_features.end());
            return switch_features(*arguments);
          }};
}

}  // namespace

Command disable_command() {
  return switch_command("disable", "Switch a part of preheat off at once, here or with -w on nodes",
                        true);
}

Command enable_command() {
  return switch_command("enable", "Switch a part of preheat on again, here or with -w on nodes",
                        false);
}

}  // namespace preheat::client
