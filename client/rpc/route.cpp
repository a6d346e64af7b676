#include "client/rpc/route.h"

#include <map>

#include "common/error.h"
#include "common/fleet/endpoint.h"
#include "common/process.h"
#include "common/run_directory.h"
#include "common/text.h"
#include "common/toml/document.h"

namespace preheat::client {
namespace {

std::string read_named_file(const fs::path& file) {
  try {
    return read_file(file);
  } catch (const Error& error) {
    fail(Fault::bad_input, "{}", error.what());
  }
}

/// The client's keys under [fleet]. It is for the daemon to refuse the ones that it does not know.
std::map<std::string, Setting> fleet_settings() {
  fs::path file = environment_variable("PREHEAT_CONFIG");
  if (file.empty()) {
    file = system_config_file;
    if (std::error_code error; !fs::exists(file, error)) return {};
  }
  std::map<std::string, Setting> settings;
  const auto document = Setting::parse(read_named_file(file), file);
  if (const auto* table = document.find("fleet")) {
    table->read_with([&](const Setting& fleet) {
      for (const auto* key : {"listen", "munge_socket", "tls_certificate", "tls_authority",
                              "tls_client_certificate", "tls_client_key"}) {
        if (const auto* setting = fleet.find(key)) settings.emplace(key, *setting);
      }
    });
  }
  return settings;
}

bool is_off(std::string_view text) { return text.empty() || lower_case(text) == "off"; }

TlsFiles read_client_certificate(const std::string& file, const std::string& key_file) {
  auto files = read_tls_files(file, is_off(key_file) ? file : key_file);
  // A node would only close the connection.
  if (files.is_out_of_date) {
    fail(Fault::bad_input, "the client certificate {} has expired, or is not valid yet", file);
  }
  return files;
}

}  // namespace

std::uint16_t parse_port(std::string_view text) {
  const auto port = parse_number<std::uint16_t>(trim(text)).value_or(0);
  if (port == 0) fail(Fault::bad_input, "\"{}\" is not a port from 1 to 65535", text);
  return port;
}

Route find_route(const RouteFlags& flags) {
  const auto settings = fleet_settings();
  const auto read = [&](const char* key, const char* variable, const auto& take) {
    const auto reader = [&](const Setting& setting) { take(trim(setting.text())); };
    if (const auto value = environment_variable(variable); !value.empty()) {
      Setting::from_flag(variable, value).read_with(reader);
    } else if (const auto found = settings.find(key); found != settings.end()) {
      found->second.read_with(reader);
    }
  };
  Route route{.port = default_fleet_port};
  std::string authority_file;
  std::string certificate_file;
  std::string key_file;
  read("listen", "PREHEAT_PORT", [&](std::string_view text) {
    if (!flags.port && !is_off(text)) route.port = parse_port(text.substr(text.rfind(':') + 1));
  });
  read("munge_socket", "PREHEAT_MUNGE_SOCKET", [&](auto text) { route.munge_socket = text; });
  // One self-signed certificate for all nodes is its own authority.
  read(settings.contains("tls_authority") ? "tls_authority" : "tls_certificate",
       "PREHEAT_TLS_AUTHORITY", [&](auto text) { authority_file = text; });
  read("tls_client_certificate", "PREHEAT_TLS_CLIENT_CERTIFICATE",
       [&](auto text) { certificate_file = text; });
  read("tls_client_key", "PREHEAT_TLS_CLIENT_KEY", [&](auto text) { key_file = text; });

  route.port = flags.port.value_or(route.port);
  authority_file = flags.tls_authority_file.value_or(authority_file);
  if (!is_off(authority_file)) route.tls_authority = read_tls_authority(authority_file);
  certificate_file = flags.tls_client_certificate_file.value_or(certificate_file);
  if (is_off(certificate_file)) {
    if (!flags.tls_client_key_file) return route;
    fail(Fault::bad_input, "--tls-client-key needs --tls-client-certificate");
  }
  if (route.tls_authority.empty()) {
    fail(Fault::bad_input,
         "a client certificate needs TLS; give --tls-authority, or tls_authority under [fleet]");
  }
  route.client_certificate =
      read_client_certificate(certificate_file, flags.tls_client_key_file.value_or(key_file));
  route.uses_munge = false;
  return route;
}

}  // namespace preheat::client
