#include "client/binaries/inspection.h"

#include <algorithm>
#include <map>

#include "client/binaries/fat_binary.h"
#include "common/text.h"

namespace preheat::client {
namespace {

v1::ImageCount::Kind kind_in_message(ImageKind kind) {
  switch (kind) {
    case ImageKind::cubin: return v1::ImageCount::CUBIN;
    case ImageKind::ptx: return v1::ImageCount::PTX;
    case ImageKind::lto: return v1::ImageCount::LTO;
    case ImageKind::amdgcn: return v1::ImageCount::AMDGCN;
    case ImageKind::spirv: return v1::ImageCount::SPIRV;
  }
  return v1::ImageCount::KIND_UNSPECIFIED;
}

v1::InspectedFile::Origin origin_in_message(ScannedFile::Origin origin) {
  if (origin == ScannedFile::Origin::named) return v1::InspectedFile::NAMED;
  return origin == ScannedFile::Origin::dependency ? v1::InspectedFile::DEPENDENCY
                                                   : v1::InspectedFile::IN_DIRECTORY;
}

void count_images(const Binary& binary, v1::InspectedFile& file) {
  std::map<std::tuple<ImageKind, CudaArch, std::string>, v1::ImageCount> counts;
  for (const auto& module : binary.modules) {
    if (module.relocatable && binary.linkage) continue;  // The link's output is counted instead.
    for (const auto& image : module.images) {
      auto& count =
          counts[{image.kind, CudaArch::parse(image.arch).value_or(CudaArch()), image.arch}];
      count.set_kind(kind_in_message(image.kind));
      count.set_arch(image.arch);
      count.set_count(count.count() + 1);
      count.set_bytes(count.bytes() + image.plain_bytes);
    }
  }
  for (auto& [key, count] : counts) *file.add_images() = std::move(count);
}

void judge(const ScannedFile& scanned, std::span<const Target> targets, v1::InspectedFile& file) {
  const auto& binary = scanned.binary;
  if (binary.modules.empty() && binary.blind_spot.empty()) {
    return file.set_verdict(v1::Fit::NO_GPU_CODE);
  }
  if (targets.empty()) return file.set_verdict(v1::Fit::UNKNOWN);
  const auto descriptor = open_binary(scanned.path);
  const auto content = Extent::whole_file(descriptor.get());
  for (const auto& target : targets) {
    const auto& fit = *file.add_fits() = judge_fit(
        binary, target, [&](const Module& module) { return holds_kernels(content, module); });
    file.set_verdict(std::max(file.verdict(), fit.verdict()));
  }
}

v1::InspectedFile inspect_file(const ScannedFile& scanned, std::span<const Target> targets) {
  v1::InspectedFile file;
  file.set_path(printable(scanned.path.string(), 4096));
  file.set_origin(origin_in_message(scanned.origin));
  file.set_error(printable(scanned.error));
  for (const auto& name : scanned.missing_libraries) file.add_missing_libraries(printable(name));
  count_images(scanned.binary, file);
  try {
    judge(scanned, targets, file);
  } catch (const Error& error) {
    file.set_error(printable(error.what()));
  }
  if (!file.error().empty()) {
    file.clear_fits();
    file.set_verdict(v1::Fit::UNKNOWN);
  }
  return file;
}

}  // namespace

v1::Inspection inspect(std::span<const ScannedFile> files, std::span<const Target> targets,
                       std::uint64_t cache_limit_bytes) {
  v1::Inspection inspection;
  std::map<std::string, std::uint64_t> ptx_bytes;
  for (const auto& scanned : files) {
    const auto& file = *inspection.add_files() = inspect_file(scanned, targets);
    for (const auto& fit : file.fits()) ptx_bytes[fit.arch()] += fit.jit_bytes();
  }
  for (const auto& [arch, driver] : targets) {
    auto& target = *inspection.add_targets();
    target.set_arch(arch);
    target.set_driver(driver);
    if (!CudaArch::parse(arch)) continue;
    target.set_ptx_bytes(ptx_bytes[arch]);
    target.set_cache_bytes(estimate_cache_bytes(target.ptx_bytes()));
    target.set_cache_limit_bytes(cache_limit_bytes);
    target.set_overflows_cache(target.cache_bytes() > cache_limit_bytes);
  }
  return inspection;
}

ExitStatus exit_status_of(const v1::Inspection& inspection) {
  const auto any = [&](auto holds) { return std::ranges::any_of(inspection.files(), holds); };
  if (any([](const auto& file) { return !file.error().empty(); })) return ExitStatus::bad_input;
  if (any([](const auto& file) { return file.verdict() >= v1::Fit::JIT; })) {
    return ExitStatus::finding;
  }
  const bool unsettled = any([&](const v1::InspectedFile& file) {
    return file.verdict() == v1::Fit::UNKNOWN &&
           (file.origin() == v1::InspectedFile::NAMED || inspection.targets().empty());
  });
  return unsettled ? ExitStatus::could_not_tell : ExitStatus::good;
}

}  // namespace preheat::client
