#include "client/binaries/fit.h"

#include <algorithm>

#include <fmt/core.h>

namespace preheat::client {
namespace {

using KernelTest = std::function<bool(const Module&)>;

/// What the runtime would load of one module.
struct Choice {
  bool is_native = false;
  const Image* to_compile = nullptr;
  /// Why something that does not fit by the rules might work after all.
  std::string_view doubt;
};
using Chooser = std::function<Choice(const Module&)>;

constexpr std::string_view not_linked_yet = "the device link decides what becomes of this code";

Choice choose_cuda(const Module& module, unsigned capability) {
  Choice choice;
  CudaArch newest;
  for (const auto& image : module.images) {
    const auto arch = CudaArch::parse(image.arch);
    if (!arch) continue;
    if (image.kind == ImageKind::cubin) {
      if (cubin_runs_on(*arch, capability)) return {.is_native = true};
      if (capability >= 100 && arch->major_version() == capability / 10 &&
          arch->suffix != CudaArch::Suffix::exact) {
        choice.doubt = "the driver may adapt a cubin of the same family";
      }
    } else if (ptx_compiles_for(*arch, capability)) {
      if (image.kind == ImageKind::lto) {
        choice.doubt = not_linked_yet;
      } else if (*arch > newest) {
        newest = *arch;
        choice.to_compile = &image;
      }
    }
  }
  return choice;
}

Choice choose_hip(const Module& module, const AmdArch& gpu) {
  Choice choice;
  for (const auto& image : module.images) {
    if (image.kind == ImageKind::spirv) choice.to_compile = &image;
    const auto arch = AmdArch::parse(image.arch);
    if (!arch || !code_runs_on(*arch, gpu)) continue;
    if (image.kind == ImageKind::amdgcn) return {.is_native = true};
    choice.doubt = not_linked_yet;
  }
  return choice;
}

/// The modules of a file, by what becomes of them.
struct Sorting {
  std::vector<const Module*> native;
  std::vector<const Module*> without_image;
  std::vector<const Image*> to_compile;
  std::string_view doubt;
};

Sorting sort_modules(const Binary& binary, bool relocatable, const Chooser& choose) {
  Sorting sorted;
  for (const auto& module : binary.modules) {
    if (module.relocatable != relocatable || module.images.empty()) continue;
    const auto choice = choose(module);
    if (choice.is_native) {
      sorted.native.push_back(&module);
    } else if (choice.to_compile != nullptr) {
      sorted.to_compile.push_back(choice.to_compile);
    } else {
      sorted.without_image.push_back(&module);
      if (!choice.doubt.empty()) sorted.doubt = choice.doubt;
    }
  }
  return sorted;
}

v1::Fit judge_sorted(const Sorting& sorted, const Target& target, const KernelTest& has_kernels) {
  v1::Fit fit;
  fit.set_native_modules(static_cast<std::uint32_t>(sorted.native.size()));
  fit.set_jit_modules(static_cast<std::uint32_t>(sorted.to_compile.size()));
  fit.set_modules_without_image(static_cast<std::uint32_t>(sorted.without_image.size()));
  const auto any_has_kernels = [&](const std::vector<const Module*>& modules) {
    return std::ranges::any_of(modules, [&](const Module* module) { return has_kernels(*module); });
  };
  if (!sorted.to_compile.empty()) {
    fit.set_verdict(v1::Fit::JIT);
    PtxIsa isa;
    for (const auto* image : sorted.to_compile) {
      fit.set_jit_bytes(fit.jit_bytes() + image->plain_bytes);
      isa = std::max(isa, image->isa);
    }
    if (isa == PtxIsa()) return fit;
    fit.set_ptx_isa(isa.name());
    const auto branch = driver_branch(target.driver);
    fit.set_driver_too_old(branch && !driver_knows(*branch, isa).value_or(true));
  } else if (!sorted.native.empty() &&
             (sorted.without_image.empty() || any_has_kernels(sorted.native) ||
              !any_has_kernels(sorted.without_image))) {
    // A stub that fits does not make up for kernels that do not.
    fit.set_verdict(v1::Fit::NATIVE);
  } else if (sorted.doubt.empty() && any_has_kernels(sorted.without_image)) {
    fit.set_verdict(v1::Fit::NO_IMAGE);
  } else {
    fit.set_verdict(v1::Fit::UNKNOWN);
    fit.set_reason(std::string(sorted.doubt.empty()
                                   ? "its images hold no kernel; it may keep its code elsewhere"
                                   : sorted.doubt));
  }
  return fit;
}

v1::Fit judge_with(const Chooser& choose, const Binary& binary, const Target& target,
                   const KernelTest& has_kernels) {
  auto loadable = sort_modules(binary, false, choose);
  const auto relocatable = sort_modules(binary, true, choose);
  if (!binary.linkage) {  // An object file or an archive: all of it is yet to be linked.
    const auto append = [](auto& to, const auto& more) {
      to.insert(to.end(), more.begin(), more.end());
    };
    append(loadable.native, relocatable.native);
    append(loadable.without_image, relocatable.without_image);
    append(loadable.to_compile, relocatable.to_compile);
    if (loadable.doubt.empty()) loadable.doubt = relocatable.doubt;
    return judge_sorted(loadable, target, has_kernels);
  }
  auto fit = judge_sorted(loadable, target, has_kernels);
  if (fit.verdict() == v1::Fit::NATIVE || fit.verdict() == v1::Fit::JIT ||
      relocatable.to_compile.empty()) {
    return fit;
  }
  // Where the device link left no image, the driver falls back on that link's inputs.
  fit = judge_sorted(relocatable, target, has_kernels);
  fit.set_reason("the driver compiles and links relocatable PTX, which warm cannot do ahead");
  return fit;
}

/// A GPU's own setting of a feature matters only to code that names it.
v1::Fit judge_amd(const Binary& binary, const Target& target, const AmdArch& gpu,
                  const KernelTest& has_kernels) {
  std::optional<v1::Fit> agreed;
  for (const int settings : {0, 1, 2, 3}) {
    const AmdArch possible{gpu.processor, gpu.sramecc.value_or((settings & 1) != 0),
                           gpu.xnack.value_or((settings & 2) != 0)};
    auto fit = judge_with([&](const Module& module) { return choose_hip(module, possible); },
                          binary, target, has_kernels);
    if (agreed && agreed->verdict() != fit.verdict()) {
      fit.Clear();
      fit.set_verdict(v1::Fit::UNKNOWN);
      fit.set_reason(fmt::format("it depends on xnack or sramecc; try --arch {}:sramecc+:xnack-",
                                 gpu.processor));
      return fit;
    }
    agreed = std::move(fit);
  }
  return *agreed;
}

/// Code for sm_90a and the like may need that suffix to compile, but it has to be the GPU's own.
std::string gencode_flag(const Binary& binary, unsigned capability) {
  const CudaArch exact{capability, CudaArch::Suffix::exact};
  const bool needs_suffix = std::ranges::any_of(binary.modules, [&](const Module& module) {
    const auto* ptx = ptx_to_compile(module, capability);
    return ptx != nullptr && CudaArch::parse(ptx->arch)->suffix != CudaArch::Suffix::none;
  });
  const auto number = (needs_suffix ? exact : CudaArch{capability}).name().substr(3);
  return fmt::format("-gencode arch=compute_{0},code=sm_{0}", number);
}

}  // namespace

const Image* ptx_to_compile(const Module& module, unsigned capability) {
  return choose_cuda(module, capability).to_compile;
}

v1::Fit judge_fit(const Binary& binary, const Target& target, const KernelTest& has_kernels) {
  const auto cuda = CudaArch::parse(target.arch);
  const auto amd = AmdArch::parse(target.arch);
  const auto platform = cuda ? Module::Platform::cuda : Module::Platform::hip;
  v1::Fit fit;
  if (binary.modules.empty() || (!cuda && !amd)) {
    const bool is_plain = binary.modules.empty() && binary.blind_spot.empty();
    fit.set_verdict(is_plain ? v1::Fit::NO_GPU_CODE : v1::Fit::UNKNOWN);
    fit.set_reason(binary.modules.empty() ? binary.blind_spot : "an unknown architecture");
  } else if (cuda) {
    fit = judge_with([&](const Module& module) { return choose_cuda(module, cuda->capability); },
                     binary, target, has_kernels);
  } else {
    fit = judge_amd(binary, target, *amd, has_kernels);
  }
  fit.set_arch(target.arch);
  if (fit.verdict() != v1::Fit::JIT && fit.verdict() != v1::Fit::NO_IMAGE) return fit;
  if (std::ranges::count(binary.modules, platform, &Module::platform) == 0) {
    fit.set_reason(cuda ? "its code is for AMD GPUs" : "its code is for NVIDIA GPUs");
  } else {
    fit.set_flag(cuda ? gencode_flag(binary, cuda->capability) : "--offload-arch=" + target.arch);
  }
  return fit;
}

std::uint64_t estimate_cache_bytes(std::uint64_t ptx_bytes) { return 2 * ptx_bytes; }

}  // namespace preheat::client
