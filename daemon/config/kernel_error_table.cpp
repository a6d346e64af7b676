#include "daemon/config/kernel_error_table.h"

#include <algorithm>

#include "common/error.h"
#include "common/text.h"
#include "common/toml/document.h"

namespace preheat::daemon {
namespace {

/// "Xid-063" gives "xid_63".
std::string kernel_error_name(const std::string& key) {
  auto name = lower_case(trim(key));
  std::ranges::replace_if(
      name, [](char each) { return each == '-' || each == ' '; }, '_');
  for (const std::string source : {"xid", "sxid", "amdgpu"}) {
    if (!name.starts_with(source)) continue;
    auto code = std::string_view(name).substr(source.size());
    if (code.starts_with('_')) code.remove_prefix(1);
    if (source == "amdgpu") {
      if (std::ranges::count(amdgpu_error_names, code) > 0) return fmt::format("amdgpu_{}", code);
      const std::vector<std::string> known(amdgpu_error_names.begin(), amdgpu_error_names.end());
      fail(Fault::bad_input, "amdgpu's errors are {}", join(known, ", "));
    }
    if (const auto number = parse_number<std::uint16_t>(code)) {
      return fmt::format("{}_{}", source, *number);
    }
  }
  fail(Fault::bad_input, "name an error like xid_63, sxid_12028 or amdgpu_page_fault");
}

v1::KernelError::Class parse_error_class(std::string_view text) {
  const auto* classes = v1::KernelError::Class_descriptor();
  std::vector<std::string> names;
  for (int index = 1; index < classes->value_count(); ++index) {
    if (names.emplace_back(lower_case(classes->value(index)->name())) == lower_case(trim(text))) {
      return static_cast<v1::KernelError::Class>(classes->value(index)->number());
    }
  }
  fail(Fault::bad_input, "\"{}\" is not one of {}", text, join(names, ", "));
}

}  // namespace

KernelErrorTable read_kernel_errors(const Setting& table) {
  KernelErrorTable classes;
  for (const auto& member : table.members()) {
    member.read_with([&](const Setting& setting) {
      const auto name = kernel_error_name(setting.key());
      if (!classes.emplace(name, parse_error_class(setting.text())).second) {
        fail(Fault::bad_input, "{} is listed twice", name);
      }
    });
  }
  return classes;
}

}  // namespace preheat::daemon
