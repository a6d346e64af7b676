/// The site's classes for errors in the kernel's log, under [kernel_errors].
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "preheat/v1/health_records.pb.h"

namespace preheat {
class Setting;
}

namespace preheat::daemon {

/// By names such as "xid_63", "sxid_12028" and "amdgpu_page_fault".
using KernelErrorTable = std::map<std::string, v1::KernelError::Class>;

/// amdgpu numbers none of its errors, so these are our names for them.
inline constexpr std::array<std::string_view, 7> amdgpu_error_names{
    "uncorrectable", "deferred", "reset_failed", "init_failed", "page_fault", "timeout", "reset"};

[[nodiscard]] KernelErrorTable read_kernel_errors(const Setting& table);

}  // namespace preheat::daemon
