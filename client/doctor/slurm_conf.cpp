#include "client/doctor/slurm_conf.h"

#include <algorithm>

#include "client/fleet/slurm.h"
#include "common/text.h"

namespace preheat::client::doctor {
namespace {

/// The number that "300 sec" or "300" starts with.
std::uint32_t leading_number(std::string_view text) {
  return parse_number<std::uint32_t>(text.substr(0, text.find(' '))).value_or(0);
}

/// scontrol puts the uid after the name.
std::string user_name(const std::string& text) { return text.substr(0, text.find('(')); }

std::string munge_socket_in(std::string_view auth_info) {
  constexpr std::string_view key = "socket=";
  for (const auto option : split(auth_info, ",")) {
    if (option.starts_with(key)) return std::string(option.substr(key.size()));
    if (option.starts_with('/')) return std::string(option);
  }
  return "";
}

}  // namespace

SlurmConf parse_shown_config(std::string_view text) {
  SlurmConf conf;
  for (const auto line : split(text, "\n")) {
    const auto equals = line.find('=');
    if (equals == line.npos) continue;
    // Releases that run several prologs show them as Prolog[0], Prolog[1] and so on.
    const auto key = trim(line.substr(0, line.find_first_of("[=")));
    const auto value = trim(line.substr(equals + 1));
    if (value != "(null)") conf.values[lower_case(key)].push_back(printable(value, value.size()));
  }
  return conf;
}

internal::SlurmOptions options_of(const SlurmConf& conf) {
  internal::SlurmOptions options;
  for (const auto& [key, values] : conf.values) {
    for (const auto& value : values) {
      if (key == "prolog" && !value.empty()) options.add_prologs(value);
      if (key == "epilog" && !value.empty()) options.add_epilogs(value);
    }
  }
  options.set_task_prolog(conf.last("taskprolog"));
  options.set_health_check(conf.last("healthcheckprogram"));
  options.set_health_check_seconds(leading_number(conf.last("healthcheckinterval")));
  const auto states = lower_case(conf.last("healthchecknodestate"));
  for (const auto state : split(states, ",")) options.add_health_check_states(std::string(state));
  options.set_holds_on_prolog_failure(
      lower_case(conf.last("schedulerparameters")).find("nohold_on_prolog_fail") ==
      std::string::npos);
  options.set_requeues(conf.last("jobrequeue") != "0");
  constexpr std::uint32_t shown_for_unset = 65534;
  const auto timeout = leading_number(conf.last("prologtimeout", conf.last("prologepilogtimeout")));
  options.set_prolog_timeout_seconds(timeout < shown_for_unset ? timeout : 0);
  options.set_slurm_user(user_name(conf.last("slurmuser", "root")));
  options.set_slurmd_user(user_name(conf.last("slurmduser", "root")));
  options.set_uses_munge(lower_case(conf.last("authtype", "munge")).ends_with("munge"));
  options.set_munge_socket(munge_socket_in(conf.last("authinfo")));
  options.set_plugin_stack(conf.last("plugstackconfig"));
  options.set_plugin_path(conf.last("plugindir"));
  return options;
}

std::optional<unsigned> gres_gpus_of(const SlurmConf& conf, std::string_view host) {
  std::string default_gres;
  for (auto node : conf.nodes) {
    node.emplace("gres", default_gres);
    if (lower_case(node["nodename"]) == "default") {
      default_gres = node["gres"];
    } else if (names_host(node["nodename"], host) || names_host(node["nodehostname"], host)) {
      return count_gres_gpus(lower_case(node["gres"]));
    }
  }
  return std::nullopt;
}

}  // namespace preheat::client::doctor
