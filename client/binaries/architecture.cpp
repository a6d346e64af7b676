#include "client/binaries/architecture.h"

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/text.h"

namespace preheat::client {
namespace {

struct GenericTarget {
  std::string_view name;
  std::string_view processors;
};

constexpr std::array<GenericTarget, 6> generic_targets{
    {{"gfx9-generic", "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c"},
     {"gfx9-4-generic", "gfx942 gfx950"},
     {"gfx10-1-generic", "gfx1010 gfx1011 gfx1012 gfx1013"},
     {"gfx10-3-generic", "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036"},
     {"gfx11-generic", "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153"},
     {"gfx12-generic", "gfx1200 gfx1201"}}};

struct IsaRelease {
  PtxIsa isa;
  unsigned first_branch;
};

/// From the release history in NVIDIA's PTX manual.
constexpr std::array<IsaRelease, 21> isa_releases{
    {{{7, 0}, 445}, {{7, 1}, 455}, {{7, 2}, 460}, {{7, 3}, 465}, {{7, 4}, 470}, {{7, 5}, 495},
     {{7, 6}, 510}, {{7, 7}, 515}, {{7, 8}, 520}, {{8, 0}, 525}, {{8, 1}, 530}, {{8, 2}, 535},
     {{8, 3}, 545}, {{8, 4}, 550}, {{8, 5}, 555}, {{8, 6}, 565}, {{8, 7}, 570}, {{8, 8}, 575},
     {{9, 0}, 580}, {{9, 1}, 590}, {{9, 2}, 595}}};

bool is_later_in_major(CudaArch code, unsigned capability) {
  return code.major_version() == capability / 10 && code.capability <= capability;
}

}  // namespace

std::optional<CudaArch> CudaArch::parse(std::string_view name) {
  if (!name.starts_with("sm_")) return std::nullopt;
  name.remove_prefix(3);
  const auto suffix = name.ends_with('a')   ? Suffix::exact
                      : name.ends_with('f') ? Suffix::family
                                            : Suffix::none;
  if (suffix != Suffix::none) name.remove_suffix(1);
  const auto capability = parse_number<unsigned>(name);
  return capability ? std::optional(CudaArch{*capability, suffix}) : std::nullopt;
}

std::string CudaArch::name() const {
  constexpr std::array letters{"", "f", "a"};
  return fmt::format("sm_{}{}", capability, letters[static_cast<int>(suffix)]);
}

bool cubin_runs_on(CudaArch cubin, unsigned capability) {
  // 10.1 is a family of its own, which CUDA 13 renamed to 11.0.
  const bool stands_alone = cubin.capability == 101 || capability == 101;
  if (cubin.suffix == CudaArch::Suffix::exact || stands_alone) {
    return cubin.capability == capability;
  }
  return is_later_in_major(cubin, capability);
}

bool ptx_compiles_for(CudaArch ptx, unsigned capability) {
  return ptx.suffix == CudaArch::Suffix::none ? ptx.capability <= capability
                                              : cubin_runs_on(ptx, capability);
}

std::optional<AmdArch> AmdArch::parse(std::string_view name) {
  const auto pieces = split(name, ":");
  if (pieces.empty() || !pieces[0].starts_with("gfx") || pieces[0].size() < 6) return std::nullopt;
  AmdArch arch{.processor = std::string(pieces[0])};
  for (const auto feature : std::span(pieces).subspan(1)) {
    if (feature == "xnack+" || feature == "xnack-") {
      arch.xnack = feature.ends_with('+');
    } else if (feature == "sramecc+" || feature == "sramecc-") {
      arch.sramecc = feature.ends_with('+');
    } else {
      return std::nullopt;
    }
  }
  return arch;
}

std::string AmdArch::name() const {
  auto text = processor;
  if (sramecc) text += *sramecc ? ":sramecc+" : ":sramecc-";
  if (xnack) text += *xnack ? ":xnack+" : ":xnack-";
  return text;
}

bool code_runs_on(const AmdArch& code, const AmdArch& gpu) {
  if (code.xnack && code.xnack != gpu.xnack) return false;
  if (code.sramecc && code.sramecc != gpu.sramecc) return false;
  const auto* generic = std::ranges::find(generic_targets, code.processor, &GenericTarget::name);
  return code.processor == gpu.processor ||
         (generic != generic_targets.end() &&
          std::ranges::count(split(generic->processors, " "), gpu.processor) > 0);
}

std::string parse_gpu_arch(std::string_view text) {
  auto typed = lower_case(trim(text));
  if (const auto amd = AmdArch::parse(typed);
      amd && amd->processor.find_first_not_of("0123456789abcdef", 3) == std::string::npos) {
    return amd->name();
  }
  for (const std::string_view prefix : {"compute_", "sm_", "sm"}) {
    if (typed.starts_with(prefix)) typed.erase(0, prefix.size());
  }
  if (const auto dot = typed.find('.'); dot != std::string::npos) {
    const auto tail = std::string_view(typed).substr(dot + 1);
    if (tail.size() == (tail.ends_with('a') || tail.ends_with('f') ? 2 : 1)) typed.erase(dot, 1);
  }
  // A suffix belongs to code. The GPU that runs sm_90a is an sm_90.
  const auto cuda = CudaArch::parse("sm_" + typed);
  if (!cuda || cuda->capability < 20 || cuda->capability > 499) {
    fail(Fault::bad_input, "\"{}\" is no GPU architecture; write it like sm_90, 9.0 or gfx90a",
         text);
  }
  return CudaArch{cuda->capability}.name();
}

std::string PtxIsa::name() const { return fmt::format("{}.{}", major_version, minor_version); }

std::optional<unsigned> driver_branch(std::string_view version) {
  const auto branch = parse_number<unsigned>(version.substr(0, version.find('.')));
  return branch >= 100U ? branch : std::nullopt;
}

std::optional<bool> driver_knows(unsigned branch, PtxIsa isa) {
  const auto* release = std::ranges::lower_bound(isa_releases, isa, {}, &IsaRelease::isa);
  if (release == isa_releases.end()) {
    return branch <= isa_releases.back().first_branch ? std::optional(false) : std::nullopt;
  }
  return isa < isa_releases.front().isa || branch >= release->first_branch;
}

}  // namespace preheat::client
