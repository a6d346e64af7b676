#include "common/inventory/links.h"

#include <algorithm>
#include <array>

#include "common/inventory/sysfs.h"

namespace preheat {
namespace {

constexpr std::array<std::pair<Nvml::Field, const char*>, 5> nvlink_counters{{
    {Nvml::nvlink_replays, "replay"},
    {Nvml::nvlink_recoveries, "recovery"},
    {Nvml::nvlink_crc_errors, "crc"},
    {Nvml::nvlink_recovery_events, "recovery"},
    {Nvml::nvlink_symbol_errors, "symbol"},
}};

constexpr std::array port_counters{
    "link_downed",     "link_error_recovery",         "symbol_error",
    "port_rcv_errors", "local_link_integrity_errors", "excessive_buffer_overrun_errors"};

std::optional<internal::LinkState> read_nvlink(const Nvml& nvml, Nvml::Device device,
                                               unsigned index) {
  std::array<Nvml::FieldValue, 2> values{
      {{Nvml::nvlink_state, index}, {Nvml::nvlink_speed, index}}};
  nvml.read_fields(device, values);
  auto state = values[0].number();
  if (!state) state = nvml.get<unsigned>("nvmlDeviceGetNvLinkState", device, index);
  if (!state) return std::nullopt;
  internal::LinkState link;
  link.set_id(std::to_string(index));
  link.set_is_up(*state != 0);  // An idle link may be asleep, which is 2.
  if (*state == 1)
    link.set_bytes_per_second(static_cast<double>(values[1].number().value_or(0)) * 1e6);
  return link;
}

void read_nvlink_counters(const Nvml& nvml, Nvml::Device device, unsigned index,
                          internal::LinkState& link) {
  std::array<Nvml::FieldValue, nvlink_counters.size()> values{};
  std::ranges::transform(nvlink_counters, values.begin(), [&](const auto& counter) {
    return Nvml::FieldValue{counter.first, index};
  });
  nvml.read_fields(device, values);
  for (std::size_t each = 0; each < values.size(); ++each) {
    if (const auto count = values[each].number()) {
      (*link.mutable_errors())[nvlink_counters[each].second] = *count;
    }
  }
}

/// "4: ACTIVE" gives "ACTIVE".
std::string state_in(const fs::path& file) {
  const auto text = text_in(file);
  return printable(trim(std::string_view(text).substr(text.find(':') + 1)), 40);
}

internal::LinkState read_port(const fs::path& adapter, const std::string& number,
                              bool with_counters) {
  const auto directory = adapter / "ports" / number;
  internal::LinkState port;
  port.set_id(printable(adapter.filename().string() + "/" + number));
  const auto state = state_in(directory / "state");
  port.set_is_up(state.starts_with("ACTIVE"));
  if (port.is_up()) {
    const auto rate = text_in(directory / "rate");
    port.set_bytes_per_second(parse_number<double>(rate.substr(0, rate.find(' '))).value_or(0) *
                              1e9 / 8);
  } else {
    port.set_state(state.empty() ? "no state" : state + ", " + state_in(directory / "phys_state"));
  }
  if (const auto board = text_in(adapter / "board_id"); !board.empty()) {
    port.set_kind(printable(board + "/" + text_in(directory / "link_layer")));
  }
  if (!with_counters) return port;
  for (const char* name : port_counters) {
    if (const auto count = parse_number<std::uint64_t>(text_in(directory / "counters" / name))) {
      (*port.mutable_errors())[name] = *count;
    }
  }
  return port;
}

}  // namespace

std::vector<internal::LinkState> read_nvlinks(const Nvml& nvml, const std::string& uuid,
                                              bool with_counters) {
  constexpr std::uint64_t max_links = 64;
  const auto device = nvml.get<Nvml::Device>("nvmlDeviceGetHandleByUUID", uuid.c_str());
  if (!device) return {};
  Nvml::FieldValue count{Nvml::nvlink_count};
  nvml.read_fields(*device, {&count, 1});
  std::vector<internal::LinkState> links;
  for (unsigned index = 0; index < std::min(count.number().value_or(0), max_links); ++index) {
    auto link = read_nvlink(nvml, *device, index);
    if (!link) continue;
    if (with_counters && link->is_up()) read_nvlink_counters(nvml, *device, index, *link);
    links.push_back(std::move(*link));
  }
  return links;
}

std::vector<internal::LinkState> read_ports(const fs::path& sysfs, bool with_counters) {
  std::vector<internal::LinkState> ports;
  for (const auto& name : names_in(sysfs / "class/infiniband")) {
    const auto adapter = sysfs / "class/infiniband" / name;
    if (std::error_code ignored; fs::exists(adapter / "device/physfn", ignored)) continue;
    for (const auto& number : names_in(adapter / "ports")) {
      ports.push_back(read_port(adapter, number, with_counters));
    }
  }
  return ports;
}

}  // namespace preheat
