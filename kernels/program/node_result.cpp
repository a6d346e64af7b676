#include "kernels/program/node_result.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "common/benchmarks/node_result.h"
#include "common/error.h"
#include "common/installation.h"
#include "common/process.h"
#include "common/run_directory.h"
#include "common/text.h"

namespace preheat::kernels::program {
namespace {

using namespace std::chrono_literals;

bool has_daemon() {
  const auto named = environment_variable("PREHEAT_RUN_DIR");
  return access(socket_path(named.empty() ? system_run_directory : fs::path(named)).c_str(),
                W_OK) == 0;
}

void deliver(const v1::BenchResult& result) {
  const Descriptor input(memfd_create("result", MFD_CLOEXEC));
  write_all(input.get(), result.SerializeAsString(), "the result");
  lseek(input.get(), 0, SEEK_SET);
  const Process client({.arguments = {sibling_program("preheat"), "record-share"},
                        .environment = current_environment(),
                        .input = input.get()});
  if (!client.wait(after(5s))) fail(Fault::unavailable, "preheat record-share timed out");
}

}  // namespace

void record_node_result(const v1::BenchResult& result, int rank) noexcept {
  try {
    if (rank >= result.rank_reports_size() || !has_daemon()) return;
    const auto& host = result.rank_reports(rank).host();
    const auto first = std::ranges::find(result.rank_reports(), host, &v1::RankReport::host);
    if (first - result.rank_reports().begin() != rank) return;
    if (const auto own = node_result_of(result, host)) deliver(*own);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "preheat-bench: the result was not recorded: %s\n",
                 printable(error.what()).c_str());
  }
}

}  // namespace preheat::kernels::program
