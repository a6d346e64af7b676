#include "kernels/warm/compiler.h"

#include <cstdlib>
#include <mutex>
#include <thread>

#include "common/text.h"
#include "kernels/warm/cuda_driver.h"
#include "preheat/internal/compiler.pb.h"

namespace preheat::kernels::warm {
namespace {

using Handle = CudaDriver::Handle;

const CudaDriver& driver_on(unsigned capability) {
  static const CudaDriver driver;
  for (int index = 0; index < driver.get<int>("cuDeviceGetCount"); ++index) {
    const auto device = driver.get<int>("cuDeviceGet", index);
    if (driver.capability_of(device) != capability) continue;
    driver.use_device(device);
    return driver;
  }
  fail(Fault::unavailable, "no GPU that this job can see is an sm_{}", capability);
}

void load(const CudaDriver& driver, const std::string& fat_binary) {
  const void* code = fat_binary.data();
  // The older call compiles one module at a time, however many threads make it.
  if (!driver.has("cuLibraryLoadData")) {
    return driver.call("cuModuleUnload", driver.get<Handle>("cuModuleLoadFatBinary", code));
  }
  void* const none = nullptr;
  auto* library = driver.get<Handle>("cuLibraryLoadData", code, none, none, 0U, none, none, 0U);
  std::ignore = driver.get<Handle>("cuLibraryGetModule", library);
  driver.call("cuLibraryUnload", library);
}

internal::CompileResponse compile(const internal::CompileRequest& request) {
  internal::CompileResponse response;
  response.set_id(request.id());
  response.set_no_context(true);
  try {
    const auto& driver = driver_on(request.capability());
    response.set_no_context(false);
    load(driver, request.fat_binary());
  } catch (const std::exception& error) {
    response.set_error(printable(error.what()));
  }
  return response;
}

}  // namespace

void serve_compiles(Channel& parent) {
  std::mutex sending;
  try {
    for (internal::CompileRequest next; parent.receive(next);) {
      std::thread([&, request = std::move(next)] {
        const auto response = compile(request);
        const std::scoped_lock lock(sending);
        try {
          parent.send(response);
        } catch (const Error&) {
          std::_Exit(0);  // The parent has gone.
        }
      }).detach();
      next = {};
    }
  } catch (const std::exception&) {
    std::_Exit(static_cast<int>(ExitStatus::could_not_tell));
  }
  std::_Exit(0);  // Threads may still be inside the driver, whose exit handlers would race them.
}

}  // namespace preheat::kernels::warm
