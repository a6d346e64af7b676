#include "kernels/startup/step.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/cuda_cache.h"
#include "common/digest.h"
#include "common/run_directory.h"
#include "common/text.h"
#include "common/users.h"
#include "kernels/run/phases.h"
#include "kernels/startup/ptx_workload.h"
#include "kernels/warm/cuda_driver.h"
#include "preheat/internal/compiler.pb.h"

namespace preheat::kernels::startup {
namespace {

using Handle = warm::CudaDriver::Handle;
using Address = unsigned long long;

void become(const v1::Account& account) {
  const std::vector<gid_t> groups(account.groups().begin(), account.groups().end());
  become_user(account.uid(), account.gid(), groups);
}

void make_directory(const fs::path& directory) {
  if (geteuid() == 0) {
    if (const auto failure = why_directory_is_unsafe(directory); !failure.empty()) {
      fail(Fault::denied, "root does not work there, since {}; name a user with --user", failure);
    }
  }
  if (mkdir(directory.c_str(), 0700) != 0) fail_errno("uid {} cannot write there", geteuid());
}

fs::path native_file(const fs::path& directory, unsigned module) {
  return directory / fmt::format("module-{}.cubin", module);
}

void build_native(const fs::path& directory) {
  constexpr int ptx_input = 1;
  void* const none = nullptr;
  const warm::CudaDriver driver;
  driver.use_device(driver.get<int>("cuDeviceGet", 0));
  for (unsigned module = 0; module < startup_modules; ++module) {
    auto ptx = startup_ptx(module);
    Handle linker = nullptr;
    driver.call("cuLinkCreate_v2", 0U, none, none, &linker);
    driver.call("cuLinkAddData_v2", linker, ptx_input, ptx.data(), ptx.size() + 1, startup_kernel,
                0U, none, none);
    char* cubin = nullptr;
    std::size_t bytes = 0;
    driver.call("cuLinkComplete", linker, &cubin, &bytes);
    replace_file(native_file(directory, module), {cubin, bytes}, 0600, Durability::process_crash);
    driver.call("cuLinkDestroy", linker);
  }
}

StartupAnswer run_kernel(const warm::CudaDriver& driver, Handle kernel, Address on_device) {
  StartupAnswer answer{};
  std::array<void*, 1> parameters{&on_device};
  void* const none = nullptr;
  driver.call("cuLaunchKernel", kernel, 1U, 1U, 1U, static_cast<unsigned>(answer.size()), 1U, 1U,
              0U, none, parameters.data(), none);
  driver.call("cuMemcpyDtoH_v2", answer.data(), on_device, sizeof answer);
  return answer;
}

void describe_device(const warm::CudaDriver& driver, int device, v1::RankReport& report) {
  std::array<char, 128> name{};
  driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
  report.set_device(printable(name.data()));
  const auto uuid = driver.get<std::array<unsigned char, 16>>("cuDeviceGetUuid", device);
  auto digits = fmt::format("{:02x}", fmt::join(uuid, ""));
  for (const int dash : {20, 16, 12, 8}) digits.insert(dash, "-");
  report.set_gpu_uuid("GPU-" + digits);
}

void start_workload(const std::vector<std::string>& images, run::StartupTimes times,
                    internal::StartupStepResponse& response) {
  std::optional<warm::CudaDriver> driver;
  times[run::Phase::driver] = run::time_of([&] { driver.emplace(); });
  const auto device = driver->get<int>("cuDeviceGet", 0);
  times[run::Phase::context] = run::time_of([&] { driver->use_device(device); });
  std::vector<Handle> kernels;
  times[run::Phase::module_load] = run::time_of([&] {
    for (const auto& image : images) {
      auto* module = driver->get<Handle>("cuModuleLoadData", image.c_str());
      kernels.push_back(driver->get<Handle>("cuModuleGetFunction", module, startup_kernel));
    }
  });
  std::vector<StartupAnswer> answers;
  times[run::Phase::first_kernel] = run::time_of([&] {
    const auto on_device = driver->get<Address>("cuMemAlloc_v2", sizeof(StartupAnswer));
    for (auto* kernel : kernels) answers.push_back(run_kernel(*driver, kernel, on_device));
  });

  for (unsigned module = 0; module < answers.size(); ++module) {
    if (answers[module] != expected_startup_answer(module)) {
      response.set_wrong_answer(fmt::format("module {} differs from the CPU's answer", module));
    }
  }
  response.set_checksum(digest(
      {reinterpret_cast<const char*>(answers.data()), answers.size() * sizeof(StartupAnswer)}));
  for (std::size_t index = 0; index < run::phase_names.size(); ++index) {
    const auto& time = times[static_cast<run::Phase>(index)];
    if (!time) continue;
    auto& phase = *response.add_phases();
    phase.set_phase(std::string(run::phase_names[index]));
    phase.set_seconds(time->count());
  }
  describe_device(*driver, device, *response.mutable_device());
}

/// Also drops the entries from memory, so that the next start reads them from their storage.
void list_entries(const fs::path& directory, internal::StartupStepResponse& response) {
  for (const auto& path : cuda_cache_files(directory)) {
    const auto file = open_file(path, O_RDONLY | O_NONBLOCK);
    fdatasync(file.get());
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    struct stat facts {};
    if (fstat(file.get(), &facts) != 0) fail_errno("cannot read {}", path.string());
    response.add_entries(fmt::format("{} {}.{}", printable(path.filename().string()),
                                     facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec));
    response.set_cache_bytes(response.cache_bytes() + facts.st_size);
  }
}

void take_step(const internal::StartupStepRequest& request, const run::StartupTimes& times,
               internal::StartupStepResponse& response) {
  if (request.has_account()) become(request.account());
  const fs::path directory = request.directory();
  if (request.step() == internal::StartupStepRequest::MAKE_DIRECTORY)
    return make_directory(directory);
  if (request.step() == internal::StartupStepRequest::BUILD_NATIVE) return build_native(directory);
  if (request.step() == internal::StartupStepRequest::REMOVE_DIRECTORY) {
    fs::remove_all(directory);
    return;
  }
  const bool is_native = request.step() == internal::StartupStepRequest::START_NATIVE;
  std::vector<std::string> images;
  for (unsigned module = 0; module < startup_modules; ++module) {
    images.push_back(is_native ? read_file(native_file(directory, module)) : startup_ptx(module));
  }
  start_workload(images, times, response);
  if (!is_native) list_entries(directory, response);
}

}  // namespace

void serve_step(Channel& parent) {
  run::StartupTimes times;
  times[run::Phase::process] = run::process_age();
  internal::StartupStepRequest request;
  if (!parent.receive(request)) return;
  internal::StartupStepResponse response;
  try {
    take_step(request, times, response);
  } catch (const std::exception& error) {
    response.set_error(printable(error.what()));
  }
  parent.send(response);
}

}  // namespace preheat::kernels::startup
