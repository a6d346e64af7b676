#include "client/binaries/warm/warming.h"

#include "client/binaries/fit.h"
#include "client/binaries/warm/cache_contents.h"
#include "common/cuda_cache.h"
#include "common/error.h"
#include "common/text.h"

namespace preheat::client {
namespace {

using Result = Attempt::Result;

/// A module is pending while it has no outcome.
class Warming {
 public:
  Warming(std::span<const WorkItem> items, const WarmingPlan& plan)
      : items_(items), plan_(plan), entries_before_(items.size()) {
    report_.set_cache_directory(printable(directory_.string(), 4096));
    std::vector<std::uint64_t> sizes;
    for (const auto& item : items) sizes.push_back(item.ptx->plain_bytes);
    const auto owners = divide_among(plan.rank.tasks, sizes);
    const CacheContents cache(directory_);
    for (std::size_t index = 0; index < items.size(); ++index) {
      auto& module = *report_.add_modules();
      module.set_path(printable(items[index].file->path.string(), 4096));
      module.set_offset(items[index].module->file_offset);
      module.set_arch(CudaArch{items[index].capability}.name());
      module.set_ptx_bytes(sizes[index]);
      if (owners[index] != plan.rank.task) {
        module.set_outcome(v1::WarmedModule::OTHER_TASK);
        continue;
      }
      entries_before_[index] = entries_of(index, cache);
      if (entries_before_[index] > 0 && plan.cache_is_per_driver) {
        module.set_outcome(v1::WarmedModule::ALREADY_CACHED);
      }
    }
  }

  void run_round(Isolation isolation, Slots& slots) {
    std::vector<std::size_t> pending;
    std::vector<WorkItem> work;
    for (std::size_t index = 0; index < items_.size(); ++index) {
      if (module(index).outcome() != v1::WarmedModule::OUTCOME_UNSPECIFIED) continue;
      pending.push_back(index);
      work.push_back(items_[index]);
    }
    if (pending.empty()) return;
    // Otherwise the first modules to finish would delete each other's entries.
    std::error_code ignored;
    fs::create_directories(directory_, ignored);
    ensure_cuda_index(directory_);
    plan_.progress(
        fmt::format("compiling {}{}", counted(pending.size(), "module"),
                    isolation == Isolation::none ? "" : " again, each in its own process"));
    std::vector<Attempt> attempts(pending.size());
    std::size_t done = 0;
    const auto workers = compile_items(
        work, isolation, slots, plan_.pool, [&](std::size_t place, const Attempt& attempt) {
          attempts[place] = attempt;
          ++done;
          // Twenty lines at most, since they may go to a job's log.
          const bool is_step = 20 * done / work.size() != 20 * (done - 1) / work.size();
          if (attempt.result != Result::loaded || !is_step) return;
          plan_.progress(fmt::format("[{}/{}] {} of PTX in {}", done, work.size(),
                                     format_bytes(work[place].ptx->plain_bytes),
                                     work[place].file->path.filename().string()));
        });
    report_.set_workers(std::max(report_.workers(), static_cast<std::uint32_t>(workers)));
    if (isolation == Isolation::none &&
        std::ranges::count(attempts, Result::no_context, &Attempt::result) == std::ssize(work)) {
      fail(Fault::unavailable, "{}", attempts.front().error);
    }
    // Only now, since a later entry can evict an earlier one.
    const CacheContents cache(directory_);
    for (std::size_t place = 0; place < pending.size(); ++place) {
      conclude(pending[place], attempts[place], isolation, cache);
    }
  }

  [[nodiscard]] v1::WarmReport report() && { return std::move(report_); }

 private:
  v1::WarmedModule& module(std::size_t index) {
    return *report_.mutable_modules(static_cast<int>(index));
  }

  void give_up(std::size_t index, std::string_view error) {
    module(index).set_outcome(v1::WarmedModule::FAILED);
    module(index).set_error(printable(error));
  }

  std::size_t entries_of(std::size_t index, const CacheContents& cache) {
    try {
      return cache.count(items_[index].read_ptx(), items_[index].capability);
    } catch (const Error& error) {
      give_up(index, error.what());
      return 0;
    }
  }

  /// Leaves the module pending when a later round, with more isolation, could end differently.
  void conclude(std::size_t index, const Attempt& attempt, Isolation isolation,
                const CacheContents& cache) {
    module(index).set_attempts(module(index).attempts() + 1);
    if (attempt.result != Result::loaded) {
      const bool may_be_another_modules_fault =
          attempt.result == Result::lost && isolation == Isolation::none;
      const bool lacked_room =
          attempt.result == Result::no_context && isolation == Isolation::process_each;
      if (!may_be_another_modules_fault && !lacked_room) give_up(index, attempt.error);
      return;
    }
    const auto limit = cuda_cache_limit(plan_.pool.environment);
    if (const auto entries = entries_of(index, cache); entries > 0) {
      module(index).set_outcome(entries == entries_before_[index] ? v1::WarmedModule::ALREADY_CACHED
                                                                  : v1::WarmedModule::COMPILED);
    } else if (cache.bytes() + 2 * estimate_cache_bytes(module(index).ptx_bytes()) > limit) {
      give_up(index, fmt::format("compiled, but a cache of {} has no room for it; see "
                                 "CUDA_CACHE_MAXSIZE",
                                 format_bytes(limit)));
    } else if (module(index).attempts() > 2 ||
               (isolation != Isolation::none && cache.bytes() == 0)) {
      give_up(index, fmt::format("compiled, but the driver left no entry in {}; is it full or "
                                 "read-only?",
                                 directory_.string()));
    }
  }

  std::span<const WorkItem> items_;
  const WarmingPlan& plan_;
  const fs::path directory_ = cuda_cache_directory(plan_.pool.environment);
  std::vector<std::size_t> entries_before_;
  v1::WarmReport report_;
};

}  // namespace

v1::WarmReport warm_items(std::span<const WorkItem> items, Slots& slots, const WarmingPlan& plan) {
  Warming warming(items, plan);
  for (const auto isolation :
       {Isolation::none, Isolation::process_each, Isolation::one_at_a_time}) {
    warming.run_round(isolation, slots);
  }
  return std::move(warming).report();
}

}  // namespace preheat::client
