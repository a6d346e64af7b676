#include "kernels/startup/ptx_workload.h"

#include <fmt/core.h>

namespace preheat::kernels::startup {
namespace {

/// Enough for compiling to stand out from making a context, and little enough to wait for.
constexpr unsigned rounds = 1000;

constexpr std::uint32_t factor_of(unsigned round) { return 2 * round + 3; }
constexpr unsigned shift_of(unsigned round) { return round % 13 + 3; }

}  // namespace

std::string startup_ptx(unsigned module) {
  auto text = fmt::format(R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry {}(.param .u64 answer) {{
.reg .u32 %index, %value, %shifted;
.reg .u64 %start, %address;
mov.u32 %index, %tid.x;
mov.u32 %value, %index;
)",
                          startup_kernel);
  for (unsigned round = 0; round < rounds; ++round) {
    text += fmt::format(
        "mad.lo.u32 %value, %value, {}, {};\nshr.u32 %shifted, %value, {};\n"
        "xor.b32 %value, %value, %shifted;\n",
        factor_of(round), module + 1, shift_of(round));
  }
  return text + R"(ld.param.u64 %start, [answer];
mad.wide.u32 %address, %index, 4, %start;
st.u32 [%address], %value;
ret;
}
)";
}

StartupAnswer expected_startup_answer(unsigned module) {
  StartupAnswer answer{};
  for (std::uint32_t index = 0; index < answer.size(); ++index) {
    auto& value = answer[index] = index;
    for (unsigned round = 0; round < rounds; ++round) {
      value = value * factor_of(round) + module + 1;
      value ^= value >> shift_of(round);
    }
  }
  return answer;
}

}  // namespace preheat::kernels::startup
