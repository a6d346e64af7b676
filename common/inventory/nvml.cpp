#include "common/inventory/nvml.h"

#include <dlfcn.h>

#include "common/error.h"

namespace preheat {

std::unique_ptr<Nvml> Nvml::open(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return nullptr;
  std::unique_ptr<Nvml> nvml(new Nvml(handle));
  const int status = nvml->call("nvmlInit_v2");
  if (status == driver_not_loaded) return nullptr;
  if (status != success) fail(Fault::unavailable, "cannot start: {}", nvml->describe(status));
  return nvml;
}

// The library stays loaded: its threads may still be running.
Nvml::~Nvml() { static_cast<void>(call("nvmlShutdown")); }

void* Nvml::symbol(const char* name) const { return dlsym(library_, name); }

std::optional<std::uint64_t> Nvml::FieldValue::number() const {
  if (status != success) return std::nullopt;
  // The value is a union, and `type` is an nvmlValueType_t.
  switch (type) {
    case 1:
    case 5: return static_cast<std::uint32_t>(bits);
    case 2:
    case 3:
    case 4: return bits;
    case 6: return static_cast<std::uint16_t>(bits);
    default: return std::nullopt;
  }
}

void Nvml::read_fields(Device device, std::span<FieldValue> values) const {
  if (values.empty()) return;
  const int status =
      call("nvmlDeviceGetFieldValues", device, static_cast<int>(values.size()), values.data());
  if (status == success) return;
  for (auto& value : values) value.status = status;
}

std::string Nvml::describe(int status) const {
  const auto error_string = reinterpret_cast<const char* (*)(int)>(symbol("nvmlErrorString"));
  return error_string == nullptr ? fmt::format("error {}", status) : error_string(status);
}

}  // namespace preheat
