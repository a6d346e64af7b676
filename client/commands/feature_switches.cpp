#include "common/feature_switches.h"

#include <unistd.h>

#include "client/commands/commands.h"
#include "client/rpc/connection.h"
#include "common/run_directory.h"

namespace preheat::client {
namespace {

Feature parse_feature(std::string_view text) {
  std::vector<std::string> names;
  for (const auto feature : all_features) {
    if (feature_name(feature) == lower_case(trim(text))) return feature;
    names.emplace_back(feature_name(feature));
  }
  fail(Fault::bad_input, "\"{}\" is not one of {}{}", text, join(names, ", "),
       suggestion(text, names));
}

/// Root switches the system's daemon, whether or not it runs. Others can only switch their own.
fs::path own_run_directory() {
  const auto directories = run_directories();
  if (geteuid() == 0 || directories.size() == 1) return directories.front();
  if (std::error_code ignored; fs::exists(system_run_directory, ignored)) {
    fail(Fault::denied,
         "only root may switch preheat on or off; for one job, set PREHEAT_DISABLE=1");
  }
  return directories.back();
}

Command switch_command(const char* name, const char* help, bool off) {
  const auto features = std::make_shared<std::vector<Feature>>();
  return {.name = name,
          .help = help,
          .options = {{.names = "WHAT",
                       .value_name = "caches|sharing|checks|drain",
                       .help = "Default: all four",
                       .set = [features](auto text) { features->push_back(parse_feature(text)); },
                       .repeated = true}},
          .action = [features, off] {
            if (features->empty()) features->assign(all_features.begin(), all_features.end());
            const FeatureSwitches switches(own_run_directory());
            make_own_directory(switches.directory(), 0755);
            for (const auto feature : *features) switches.set_off(feature, off);
            const auto disabled = switches.disabled();
            fmt::print("Disabled on this node: {}\n",
                       disabled.empty() ? "nothing" : join(disabled, ", "));
            return 0;
          }};
}

}  // namespace

Command disable_command() {
  return switch_command("disable", "Switch a part of preheat off on this node, at once", true);
}

Command enable_command() {
  return switch_command("enable", "Switch a part of preheat on again on this node", false);
}

}  // namespace preheat::client
