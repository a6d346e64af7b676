#include "daemon/health/kernel_errors.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "common/messages.h"

namespace preheat::daemon::health {
namespace {

using Logged = v1::KernelError;

struct ErrorKind {
  /// A range of Xids.
  unsigned first, last;
  Logged::Class handling;
  const char* meaning;
  v1::Fault::Cause cause = v1::Fault::GPU_ERROR;
};

/// After NVIDIA's catalogue. The first row that has a code applies, and any other code is a NOTE.
constexpr auto xid_kinds = std::to_array<ErrorKind>({
    {13, 13, Logged::APPLICATION, "exception in a kernel"},
    {31, 31, Logged::APPLICATION, "illegal memory access"},
    {43, 43, Logged::NOTE, "a program was stopped after an error"},
    {45, 45, Logged::NOTE, "a program's work was cancelled"},
    {46, 46, Logged::RESET, "stopped processing", v1::Fault::GPU_HANG},
    {48, 48, Logged::RESET, "double-bit ECC error", v1::Fault::GPU_MEMORY},
    {54, 54, Logged::SERVICE, "a power cable is not connected"},
    {62, 62, Logged::RESET, "its microcontroller halted", v1::Fault::GPU_HANG},
    {63, 63, Logged::NOTE, "a memory row is to be remapped", v1::Fault::GPU_MEMORY},
    {64, 64, Logged::SERVICE, "a memory row could not be remapped", v1::Fault::GPU_MEMORY},
    {74, 74, Logged::RESET, "NVLink error", v1::Fault::NVLINK},
    {79, 79, Logged::REBOOT, "fallen off the bus", v1::Fault::GPU_LOST},
    {92, 92, Logged::NOTE, "many corrected ECC errors", v1::Fault::GPU_MEMORY},
    {94, 94, Logged::CONTAINED, "contained memory error", v1::Fault::GPU_MEMORY},
    {95, 95, Logged::RESET, "uncontained memory error", v1::Fault::GPU_MEMORY},
    {109, 109, Logged::RESET, "a context switch timed out", v1::Fault::GPU_HANG},
    {110, 110, Logged::RESET, "security fault"},
    {119, 119, Logged::RESET, "its firmware timed out", v1::Fault::GPU_HANG},
    {120, 120, Logged::RESET, "its firmware failed", v1::Fault::GPU_HANG},
    {136, 136, Logged::RESET, "link training failed", v1::Fault::NVLINK},
    {140, 140, Logged::RESET, "unrecovered ECC error", v1::Fault::GPU_MEMORY},
    {143, 143, Logged::RESET, "initialization failed"},
    {144, 150, Logged::NOTE, "NVLink error", v1::Fault::NVLINK},
    {151, 151, Logged::REBOOT, "key rotation failed"},
    {154, 154, Logged::NOTE, "the driver's recovery action changed"},
    {155, 155, Logged::RESET, "NVLink error", v1::Fault::NVLINK},
    {156, 156, Logged::RESET, "a resource was retired"},
    {158, 158, Logged::RESET, "fatal timeout", v1::Fault::GPU_HANG},
    {8, 8, Logged::APPLICATION, ""},
    {11, 11, Logged::APPLICATION, ""},
    {25, 25, Logged::APPLICATION, ""},
    {32, 32, Logged::APPLICATION, ""},
    {39, 41, Logged::APPLICATION, ""},
    {60, 60, Logged::APPLICATION, ""},
    {68, 72, Logged::APPLICATION, ""},
    {75, 77, Logged::APPLICATION, ""},
    {80, 80, Logged::APPLICATION, ""},
    {82, 86, Logged::APPLICATION, ""},
    {88, 89, Logged::APPLICATION, ""},
    {96, 105, Logged::APPLICATION, ""},
    {126, 135, Logged::APPLICATION, ""},
    {139, 139, Logged::APPLICATION, ""},
});

struct AmdgpuKind {
  /// Matches the start of what follows the device's name.
  const char* pattern;
  ErrorKind kind;
};

/// In the order of `amdgpu_error_names`. Lines with totals repeat old errors, so they do not match.
constexpr std::array<AmdgpuKind, amdgpu_error_names.size()> amdgpu_kinds{{
    {R"(uncorrectable hardware error\(|[1-9]\d* (new )?uncorrectable hardware errors detected in +\w+ block)",
     {0, 0, Logged::RESET, "uncorrectable hardware error", v1::Fault::GPU_MEMORY}},
    {R"([1-9]\d* (new )?deferred hardware errors detected in +\w+ block)",
     {0, 0, Logged::CONTAINED, "deferred hardware error", v1::Fault::GPU_MEMORY}},
    {R"((GPU|ASIC) reset ?(\(\d+\) )?failed|GPU Recovery Failed)",
     {0, 0, Logged::REBOOT, "a reset failed", v1::Fault::GPU_HANG}},
    {"Fatal error during GPU init", {0, 0, Logged::REBOOT, "initialization failed"}},
    {R"((\[\w+\] )?((no-)?retry )?page fault)",
     {0, 0, Logged::APPLICATION, "illegal memory access"}},
    {R"(ring \S+ timeout|qcm fence wait loop timeout)",
     {0, 0, Logged::APPLICATION, "a queue timed out", v1::Fault::GPU_HANG}},
    {"GPU reset begin", {0, 0, Logged::NOTE, "the driver reset it", v1::Fault::GPU_HANG}},
}};

ErrorKind kind_of(const Logged& error) {
  if (error.source() == Logged::SXID) return {0, 0, Logged::NOTE, "", v1::Fault::NVLINK};
  if (error.source() == Logged::AMDGPU) {
    for (std::size_t index = 0; index < amdgpu_kinds.size(); ++index) {
      if (amdgpu_error_names[index] == error.code()) return amdgpu_kinds[index].kind;
    }
  }
  const auto xid = parse_number<unsigned>(error.code()).value_or(0);
  for (const auto& kind : xid_kinds) {
    if (kind.first <= xid && xid <= kind.last) return kind;
  }
  return {0, 0, Logged::NOTE, ""};
}

Logged logged_error(Logged::Source source, const std::string& address, std::string code) {
  Logged error;
  error.set_source(source);
  // Old drivers leave out the domain's leading zeros or all of it, and some write eight digits.
  const auto parts = split(address, ":");
  const auto domain = parts.size() == 3 ? std::stoul(std::string(parts[0]), nullptr, 16) : 0;
  error.set_pci_address(
      fmt::format("{:04x}:{}", domain, lower_case(address.substr(address.size() - 5))));
  error.set_code(std::move(code));
  error.set_default_class(kind_of(error).handling);
  return error;
}

/// `before` and `after` surround a PCI address without its function, which is the first group.
std::string around_address(std::string_view before, std::string_view after) {
  return fmt::format("^{}{}{}", before, "((?:[[:xdigit:]]{1,8}:)?[[:xdigit:]]{2}:[[:xdigit:]]{2})",
                     after);
}

/// The process name comes before the driver's own words, so only the last match counts.
Logged::Class class_by_detail(const Logged& error, unsigned xid, const std::string& detail) {
  static const RE2 action(R"(.*recovery action changed from .* to 0x([[:xdigit:]]+))");
  static const RE2 severity(R"(.*\b(Fatal|Nonfatal)\b)");
  std::string word;
  if (error.code() == recovery_xid && RE2::PartialMatch(detail, action, &word)) {
    return word == "0" ? Logged::NOTE : word == "2" ? Logged::REBOOT : Logged::RESET;
  }
  if (xid >= 144 && xid <= 150 && RE2::PartialMatch(detail, severity, &word)) {
    return word == "Fatal" ? Logged::RESET : Logged::NOTE;
  }
  // This is longer than the 15 characters of a process name.
  const bool is_minor = xid == 74 && detail.find("NVLink: non-fatal") != std::string::npos;
  return is_minor ? Logged::NOTE : error.default_class();
}

std::optional<Logged> parse_nvidia(const std::string& message) {
  static const RE2 xid_line(around_address(R"(NVRM: Xid \((?:PCI:)?)",
                                           R"((?:\.\d)?(?: GPU-C?I:\w+)*\): (\d{1,4})\b(.*))"));
  static const RE2 lost_line(
      around_address("NVRM: (?:The NVIDIA GPU|GPU|GPU at) ",
                     R"(\.\d(?:: GPU has | has |(?:\\x0aNVRM:)? \(PCI ID: .*)fallen off the bus)"));
  std::string address;
  unsigned xid = 0;
  std::string detail;
  if (RE2::PartialMatch(message, xid_line, &address, &xid, &detail)) {
    auto error = logged_error(Logged::XID, address, std::to_string(xid));
    error.set_default_class(class_by_detail(error, xid, detail));
    return error;
  }
  if (!RE2::PartialMatch(message, lost_line, &address)) return std::nullopt;
  return logged_error(Logged::XID, address, "79");
}

std::optional<Logged> parse_nvswitch(const std::string& message) {
  // An error's further lines, with its registers, say neither word.
  static const RE2 line(around_address(R"(nvidia-nvswitch\d+: SXid \(PCI:)",
                                       R"(\.\d\): (\d{1,5}), (Fatal|Non-fatal)\b)"));
  std::string address;
  unsigned sxid = 0;
  std::string severity;
  if (!RE2::PartialMatch(message, line, &address, &sxid, &severity)) return std::nullopt;
  auto error = logged_error(Logged::SXID, address, std::to_string(sxid));
  const bool is_always_fatal = sxid == 10003 || sxid == 12020 || sxid == 22003 || sxid == 22011 ||
                               (sxid >= 23001 && sxid <= 23017);
  if (is_always_fatal || severity == "Fatal") error.set_default_class(Logged::REBOOT);
  return error;
}

std::optional<Logged> parse_amdgpu(const std::string& message) {
  static const RE2 line(around_address(
      "amdgpu ",
      R"(\.\d: (?:amdgpu: |\[drm\] |\*ERROR\* |\{\d+\} ?|(?:socket|die): \d+,? )*(.*))"));
  static const auto patterns = [] {
    std::array<std::unique_ptr<const RE2>, amdgpu_kinds.size()> all;
    std::ranges::transform(amdgpu_kinds, all.begin(), [](const AmdgpuKind& each) {
      return std::make_unique<const RE2>(fmt::format("^(?:{})", each.pattern));
    });
    return all;
  }();
  std::string address;
  std::string rest;
  if (!RE2::PartialMatch(message, line, &address, &rest)) return std::nullopt;
  for (std::size_t index = 0; index < patterns.size(); ++index) {
    if (!RE2::PartialMatch(rest, *patterns[index])) continue;
    return logged_error(Logged::AMDGPU, address, std::string(amdgpu_error_names[index]));
  }
  return std::nullopt;
}

}  // namespace

std::optional<v1::KernelError> parse_kernel_error(std::string_view message) {
  if (message.starts_with("NVRM: ")) return parse_nvidia(std::string(message));
  if (message.starts_with("nvidia-nvswitch")) return parse_nvswitch(std::string(message));
  if (message.starts_with("amdgpu ")) return parse_amdgpu(std::string(message));
  return std::nullopt;
}

v1::KernelError::Class class_of(const v1::KernelError& error, const KernelErrorTable& site) {
  if (site.empty()) return error.default_class();
  const auto chosen = site.find(name_of(error.source()) + "_" + error.code());
  return chosen == site.end() ? error.default_class() : chosen->second;
}

v1::Fault::Cause cause_of(const v1::KernelError& error) { return kind_of(error).cause; }

std::string describe_error(const v1::KernelError& error) {
  const std::string_view meaning = kind_of(error).meaning;
  const auto* source = error.source() == Logged::XID    ? "Xid"
                       : error.source() == Logged::SXID ? "SXid"
                                                        : "amdgpu's";
  const auto name = fmt::format("{} {}", source, error.code());
  return meaning.empty() ? name : fmt::format("{} ({})", name, meaning);
}

}  // namespace preheat::daemon::health
