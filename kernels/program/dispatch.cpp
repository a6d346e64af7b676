#include "kernels/program/dispatch.h"

#include <stdexcept>

namespace preheat::kernels::program {

v1::BenchResult run_requested(const run::Context& context) {
#define PREHEAT_RUN(value, name) \
  if (context.request.benchmark() == v1::value) return name::run_benchmark(context);
  PREHEAT_BENCHMARKS(PREHEAT_RUN)
#undef PREHEAT_RUN
  throw std::logic_error("the request was not validated");
}

}  // namespace preheat::kernels::program
