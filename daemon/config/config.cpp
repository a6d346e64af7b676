#include "daemon/config/config.h"

#include <algorithm>

#include "common/checks/quantities.h"
#include "common/error.h"
#include "common/run_directory.h"
#include "common/store_template.h"
#include "common/text.h"
#include "common/toml/document.h"
#include "common/typed.h"
#include "daemon/base/children.h"
#include "daemon/config/drain_config.h"
#include "daemon/config/rates.h"
#include "daemon/config/tool_table.h"

namespace preheat::daemon {
namespace {

using Keys = std::vector<Setting::Key>;

template <typename Target, typename Parse>
Setting::Reader into(Target& target, Parse parse) {
  return [&target, parse](const Setting& setting) { target = parse(setting.text()); };
}

Setting::Reader table_of(Keys keys) {
  return [keys = std::move(keys)](const Setting& setting) { setting.read_members(keys); };
}

std::string parse_word(std::string_view text) {
  if (trim(text).empty()) fail(Fault::bad_input, "it is empty");
  return std::string(trim(text));
}

/// Jobs get these paths in variables, bind lists and hook lines, where some characters are syntax.
fs::path parse_directory(std::string_view text) {
  const auto typed = parse_word(text);
  if (typed.starts_with('~')) fail(Fault::bad_input, "\"{}\": spell ~ out", typed);
  if (printable(typed, typed.size()) != typed) {
    fail(Fault::bad_input, "the path holds a control character");
  }
  const auto path = fs::absolute(typed).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

/// A shell has expanded a flag's variables. Nothing expands those in the file, so they are refused.
void refuse_variables(const Setting& setting) {
  const auto& text = setting.text();
  const auto dollar = text.find('$');
  if (setting.key().empty() || dollar == std::string::npos) return;
  if (text[dollar + 1] == '{' || std::isalpha(static_cast<unsigned char>(text[dollar + 1])) != 0) {
    fail(Fault::bad_input, "\"{}\": variables are not expanded; {}", text,
         setting.key() == "shared_store" ? "write {user}, {uid} or {home}" : "spell it out");
  }
}

template <typename Target, typename Parse>
Setting::Reader path_into(Target& target, Parse parse) {
  return [&target, parse](const Setting& setting) {
    refuse_variables(setting);
    target = parse(setting.text());
    if (!setting.key().empty() && !trim(setting.text()).starts_with('/')) {
      fail(Fault::bad_input, "\"{}\" must start with /", setting.text());
    }
  };
}

std::string parse_file_name(std::string_view text) {
  auto name = parse_word(text);
  if (name.starts_with('.') || name.find('/') != std::string::npos || printable(name) != name) {
    fail(Fault::bad_input, "\"{}\" is not a plain file name", text);
  }
  return name;
}

fs::path parse_run_directory(std::string_view text) {
  auto path = parse_directory(text);
  static_cast<void>(socket_address(path));
  if (path.string().find_first_of(",:") != std::string::npos) {
    fail(Fault::bad_input, "containers cannot bind a path that holds a comma or a colon");
  }
  return path;
}

std::string parse_listen_address(std::string_view text) {
  auto address = lower_case(trim(text));
  if (address.empty() || address == "off") return "";
  const auto colon = address.rfind(':');
  const auto host = address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const auto* allowed =
      bracketed ? "[]:0123456789abcdef" : "abcdefghijklmnopqrstuvwxyz0123456789.-";
  if (colon == std::string::npos || !parse_number<std::uint16_t>(address.substr(colon + 1)) ||
      host.find_first_not_of(allowed) != std::string::npos) {
    fail(Fault::bad_input, "\"{}\" is not HOST:PORT; write it like 0.0.0.0:9748, or off", text);
  }
  return host.empty() ? "0.0.0.0" + address : address;
}

void read_fleet(const Setting& table, FleetConfig& fleet) {
  std::string for_clients;
  table.read_members({{"listen", into(fleet.listen, parse_listen_address)},
                      {"munge_socket", into(fleet.munge_socket, parse_word)},
                      {"tls_certificate", into(fleet.tls_certificate, parse_word)},
                      {"tls_key", into(fleet.tls_key, parse_word)},
                      {"tls_client_authority", into(fleet.tls_client_authority, parse_word)},
                      {"tls_authority", into(for_clients, parse_word)},
                      {"tls_client_certificate", into(for_clients, parse_word)},
                      {"tls_client_key", into(for_clients, parse_word)}});
  if (fleet.tls_certificate.empty() != fleet.tls_key.empty()) {
    fail(Fault::bad_input, "TLS needs both tls_certificate and tls_key");
  }
  if (!fleet.tls_client_authority.empty() && fleet.tls_certificate.empty()) {
    fail(Fault::bad_input, "tls_client_authority needs tls_certificate and tls_key");
  }
}

gid_t parse_group(std::string_view text) {
  const auto name = parse_word(text);
  if (const auto number = parse_number<gid_t>(name)) return *number;
  if (const auto gid = probe_group(name, 10s)) return *gid;
  fail(Fault::bad_input, "there is no group \"{}\"", name);
}

std::uint64_t parse_limit(std::string_view text) {
  const auto bytes = parse_bytes(text);
  if (bytes < 64 * kibibyte) {
    fail(Fault::bad_input, "{} is too small; give a unit, as in \"20G\"", format_bytes(bytes));
  }
  return bytes;
}

std::uint64_t parse_reserve(std::string_view text) {
  return parse_bytes(text) == 0 ? 0 : parse_limit(text);
}

std::chrono::milliseconds parse_period(std::string_view text) {
  const auto duration = parse_duration(text);
  if (duration < 100ms) fail(Fault::bad_input, "\"{}\" is too short; the minimum is 100ms", text);
  return duration;
}

std::chrono::milliseconds parse_age(std::string_view text) {
  return parse_period(with_time_unit(text));
}

std::chrono::milliseconds parse_wait(std::string_view text) {
  const auto duration = parse_duration(text);
  if (duration > 20s) fail(Fault::bad_input, "\"{}\" is too long; the maximum is 20s", text);
  return duration;
}

std::chrono::milliseconds parse_check_timeout(std::string_view text) {
  const auto duration = parse_duration(text);
  if (duration < 2s || duration > 60s) fail(Fault::bad_input, "\"{}\" is not from 2s to 60s", text);
  return duration;
}

/// Reads a list, or one string with commas between the names.
Setting::Reader names_into(std::vector<std::string>& names) {
  return [&names](const Setting& setting) {
    for (const auto& typed : setting.texts()) {
      const auto text = plain_typing(typed);
      for (const auto name : split(text, ",; \t\n")) names.emplace_back(name);
    }
  };
}

Keys check_keys(CheckConfig& check) {
  Keys keys{{"timeout", into(check.timeout, parse_check_timeout)},
            {"reuse", into(check.reuse, parse_duration)},
            {"listen_interval", into(check.listen_interval, parse_period)},
            {"boot_grace",
             into(check.boot_grace,
                  [](std::string_view text) { return parse_duration(with_time_unit(text)); })},
            {"expected_gpus", into(check.expected_gpus, parse_positive<>)},
            {"gres_gpus", names_into(check.gres_gpus)},
            {"tolerance", into(check.tolerance, parse_percentage)},
            {"deep_load", into(check.deep_load, parse_period)},
            {"deep_timeout", into(check.deep_timeout, parse_period)}};
  for (const auto& spec : checks::quantities) {
    if (std::ranges::count(keys, spec.config_key, &Setting::Key::name) > 0) continue;
    const auto parse = spec.unit.metric == checks::flop_rate.metric ? parse_flops : parse_bandwidth;
    keys.push_back({std::string(spec.config_key), [&check, &spec, parse](const Setting& setting) {
                      check.min_rates[std::string(spec.config_key)] = parse(setting.text());
                    }});
  }
  return keys;
}

Keys keys_of(Config& config) {
  auto& cache = config.cache;
  auto& sharing = config.sharing;
  const auto read_store = [&config](const Setting& setting) {
    refuse_variables(setting);
    const bool is_off = lower_case(trim(setting.text())) == "off";
    config.sharing.store =
        is_off ? "" : checked_store_template(setting.text(), config.serves_everyone);
  };
  const auto read_kernel_log = [&config](const Setting& setting) {
    if (lower_case(trim(setting.text())) == "off") return config.kernel_log.clear();
    path_into(config.kernel_log, parse_directory)(setting);
  };
  return {
      {"run_dir", path_into(config.run_dir, parse_run_directory)},
      {"state_dir", path_into(config.state_dir, parse_directory)},
      {"local_dir", path_into(cache.local_dir, parse_directory)},
      {"shared_store", read_store},
      {"metrics_listen", into(config.metrics_listen, parse_listen_address)},
      {"sysfs", path_into(config.sysfs, parse_directory)},
      {"kernel_log", read_kernel_log},
      {"kernel_errors",
       [&config](const Setting& table) { config.kernel_errors = read_kernel_errors(table); }},
      {"operators_group", into(config.operators_group, parse_group)},
      {"fleet", [&config](const Setting& table) { read_fleet(table, config.fleet); }},
      {"cache", table_of({{"name", into(cache.name, parse_file_name)},
                          {"max_size", into(cache.max_size, parse_limit)},
                          {"max_files", into(cache.max_files, parse_positive<>)},
                          {"max_size_per_user", into(cache.max_size_per_user, parse_limit)},
                          {"max_files_per_user", into(cache.max_files_per_user, parse_positive<>)},
                          {"reserve", into(cache.reserve, parse_reserve)},
                          {"max_age", into(cache.max_age, parse_age)},
                          {"evict_unused_after", into(cache.evict_unused_after, parse_age)}})},
      {"sharing", table_of({{"quota", into(sharing.quota, parse_limit)},
                            {"restore_wait", into(sharing.restore_wait, parse_wait)},
                            {"publish_interval", into(sharing.publish_interval, parse_period)},
                            {"publish_rate", into(sharing.publish_rate, parse_byte_rate)},
                            {"timeout", into(sharing.timeout, parse_period)}})},
      {"inventory", table_of({{"nvml_library", into(config.inventory.nvml_library, parse_word)},
                              {"interval", into(config.inventory.interval, parse_period)},
                              {"timeout", into(config.inventory.timeout, parse_period)}})},
      {"bench", table_of({{"mpirun", into(config.bench.mpirun, parse_word)},
                          {"timeout", into(config.bench.timeout, parse_period)},
                          {"max_ranks", into(config.bench.max_ranks, parse_positive<>)}})},
      {"history", table_of({{"max_jobs", into(config.max_stored_jobs, parse_positive<>)}})},
      {"check", table_of(check_keys(config.check))},
      {"rollout", table_of({{"users", names_into(config.rollout.users)},
                            {"partitions", names_into(config.rollout.partitions)}})},
      {"drain", [&config](const Setting& table) { read_drain(table, config.drain); }},
      {"tools", [&cache](const Setting& setting) { read_tools(setting, cache.tools); }},
  };
}

void read_config_file(const fs::path& file, Config& config) {
  std::string text;
  try {
    if (fs::is_regular_file(file) && fs::file_size(file) > mebibyte) {
      fail(Fault::bad_input, "{} is too large for a configuration", file.string());
    }
    text = read_file(file);
  } catch (const std::exception& error) {
    fail(Fault::bad_input, "{}", error.what());
  }
  Setting::parse(text, file).read_members(keys_of(config));
}

}  // namespace

Config load_config(const ConfigSources& sources) {
  Config config;
  config.serves_everyone = sources.uid == 0 && !sources.private_daemon;
  config.is_private = sources.private_daemon;
  if (!config.is_private) config.kernel_log = "/dev/kmsg";
  config.drain.set_max_share(0.05);
  config.cache.tools = built_in_tools();
  if (!sources.file.empty()) {
    read_config_file(sources.file, config);
  } else if (std::error_code error; fs::exists(system_config_file, error)) {
    read_config_file(system_config_file, config);
    if (!config.serves_everyone) {
      // Those belong to the system's daemon.
      config.run_dir = config.state_dir = "";
      config.metrics_listen.reset();
      config.fleet = {};
      config.cache.name.clear();
    }
  }
  const bool may_be_the_sites = config.is_private || (sources.file.empty() && sources.uid != 0);
  config.cache.local_dir_is_optional = may_be_the_sites && !sources.flags.contains("local_dir");
  const auto keys = keys_of(config);
  for (const auto& [key, text] : sources.flags) {
    auto flag = "--" + key;
    std::ranges::replace(flag, '_', '-');
    Setting::from_flag(flag, text)
        .read_with(std::ranges::find(keys, key, &Setting::Key::name)->read);
  }

  if (config.run_dir.empty()) {
    config.run_dir =
        config.serves_everyone ? system_run_directory : private_run_directory(sources.uid);
  }
  if (config.cache.name.empty()) {
    config.cache.name =
        config.serves_everyone ? "preheat-cache" : fmt::format("preheat-cache-{}", sources.uid);
  }
  if (config.state_dir.empty()) {
    // Never in the home directory, which other nodes share.
    config.state_dir = config.run_dir == system_run_directory ? "/var/lib/preheat"
                       : config.run_dir == private_run_directory(sources.uid)
                           ? fs::path(fmt::format("/var/tmp/preheat-state-{}", sources.uid))
                           : config.run_dir / "state";
  }
  if (sources.private_daemon && !config.metrics_listen) config.metrics_listen = "";
  return config;
}

}  // namespace preheat::daemon
