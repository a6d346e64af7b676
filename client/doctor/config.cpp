#include "client/doctor/config.h"

#include <unistd.h>

#include "client/doctor/untrusted_paths.h"
#include "common/installation.h"
#include "common/process.h"
#include "common/run_directory.h"
#include "common/text.h"

namespace preheat::client::doctor {
namespace {

constexpr Topic config_topic{"config"};

const Setting* find(const Setting& document, std::string_view table, std::string_view key) {
  const auto* parent = table.empty() ? &document : document.find(table);
  return parent == nullptr ? nullptr : parent->find(key);
}

/// Asks preheatd, so that the doctor and the daemon cannot disagree.
void have_daemon_check(const fs::path& file, Deadline deadline) {
  std::ignore = capture_output(
      {.arguments = {sibling_program("preheatd"), "--check-config", "--config", file},
       .environment = current_environment()},
      deadline);
}

Finding judge_config_error(const fs::path& file, const Error& error) {
  constexpr std::string_view refusal = "preheatd exited with status 2: preheatd: ";
  std::string_view cause = error.what();
  if (cause.starts_with(refusal)) {
    cause.remove_prefix(refusal.size());
    return config_topic.fault(cause,
                              "correct that, and then: systemctl reload-or-restart preheatd");
  }
  if (error.fault() == Fault::not_found) {
    return config_topic.fault(cause, "make the file, or name another with --config");
  }
  return config_topic.could_not_tell(
      cause, error.fault() == Fault::denied ? "as root: chmod a+r " + file.string() : "");
}

}  // namespace

internal::ConfigFacts read_config(const Setting& document) {
  const auto text = [&](std::string_view table, std::string_view key, const char* otherwise) {
    const auto* setting = find(document, table, key);
    return setting == nullptr ? otherwise : std::string(trim(setting->text()));
  };
  internal::ConfigFacts config;
  config.set_run_dir(text("", "run_dir", system_run_directory.c_str()));
  config.set_local_dir(text("", "local_dir", ""));
  if (const auto store = text("", "shared_store", ""); lower_case(store) != "off") {
    config.set_shared_store(store);
  }
  config.set_sysfs(text("", "sysfs", "/sys"));
  config.set_nvml_library(text("inventory", "nvml_library", "libnvidia-ml.so.1"));
  config.set_mpirun(text("bench", "mpirun", "mpirun"));
  if (const auto listen = lower_case(text("fleet", "listen", "")); listen != "off") {
    config.set_fleet_listen(listen);
  }
  config.set_fleet_takes_certificates(!text("fleet", "tls_client_authority", "").empty());
  const auto* drains = find(document, "drain", "enabled");
  config.set_drains(drains != nullptr && drains->boolean());
  config.set_expected_gpus(
      static_cast<std::uint32_t>(parse_count(text("check", "expected_gpus", "0"))));
  if (const auto reserve = text("cache", "reserve", ""); !reserve.empty()) {
    config.set_reserve_bytes(parse_bytes(reserve));
  }
  const Seconds longest_wait = std::max(parse_duration(text("check", "timeout", "10s")),
                                        parse_duration(text("sharing", "restore_wait", "2s")));
  config.set_prolog_seconds(longest_wait.count());
  return config;
}

Findings diagnose_config(NodeFacts& known) {
  const auto named = environment_variable("PREHEAT_CONFIG");
  const auto file = named.empty() ? system_config_file : fs::absolute(named);
  std::error_code absence;
  const bool is_absent = fs::status(file, absence).type() == fs::file_type::not_found;
  if (file == "/dev/null" || (named.empty() && is_absent)) {
    known.mutable_config()->set_is_known(true);
    return {config_topic.ok(fmt::format("there is no {}, so the defaults apply",
                                        named.empty() ? file.string() : "file"))};
  }
  known.mutable_config()->set_has_file(true);
  // It names a library and a program, which the daemon and the doctor would run as root.
  if (const auto who = who_else_controls(file); geteuid() == 0 && !who.empty() && !is_absent) {
    return {config_topic.fault(
        fmt::format("others could run code as root through {}: {}", file.string(), who),
        "let only root change the file and the directories above it")};
  }
  try {
    const auto text = read_untrusted(file, mebibyte);
    have_daemon_check(file, deadline_of(known));
    *known.mutable_config() = read_config(Setting::parse(text, file));
  } catch (const Error& error) {
    return {judge_config_error(file, error)};
  }
  known.mutable_config()->set_is_known(true);
  known.mutable_config()->set_has_file(true);
  return {config_topic.ok(file.string() + " is valid")};
}

}  // namespace preheat::client::doctor
