#include "kernels/reduce/reduce.h"

#include <bit>
#include <cstring>

#include "common/text.h"
#include "kernels/backend/patterns.h"
#include "kernels/reduce/arrays.h"
#include "kernels/reduce/expected.h"
#include "kernels/reduce/kernels.h"
#include "kernels/run/device_run.h"

namespace preheat::kernels::reduce {
namespace {

Reduction reduction_of(const v1::BenchRequest& request) {
  switch (request.operation()) {
    case v1::BenchRequest::MIN: return Reduction::minimum;
    case v1::BenchRequest::MAX: return Reduction::maximum;
    case v1::BenchRequest::DOT: return Reduction::dot;
    default: return request.reproducible() ? Reduction::exact_sum : Reduction::sum;
  }
}

std::vector<backend::Pattern> patterns_of(Reduction reduction) {
  if (reduction == Reduction::dot) return {pattern_of(reduction), backend::Pattern::weights};
  return {pattern_of(reduction)};
}

template <typename Real>
class Reduce final : public run::Workload {
 public:
  Reduce(const v1::BenchRequest& request, const run::Allowance& allowance, mpi::Team& team,
         backend::Device& device)
      : reduction_(reduction_of(request)),
        all_{0,
             run::saturating_multiply(request.elements(), run::is_weak(request) ? team.size() : 1)},
        part_(backend::part_of(all_.count, team.size(), team.rank())),
        team_(team),
        device_(device),
        kernels_(backend::kernels_of<Real>(device).reduce),
        arrays_(part_, patterns_of(reduction_), allowance, device) {}

  [[nodiscard]] run::MemoryNeed memory_need() const override { return arrays_.plan().need; }

  void prepare() override {
    team_.together([&] {
      if (all_.count > backend::longest_exact_array) {
        fail(Fault::bad_input, "an array of more than {} elements cannot be verified",
             backend::longest_exact_array);
      }
      arrays_.allocate_and_fill();
    });
    expected_total_ = expected_own_ = Expected::of<Real>(reduction_, part_);
    const auto all = team_.gather(
        std::string(reinterpret_cast<const char*>(&expected_own_), sizeof expected_own_));
    for (int rank = 0; rank < team_.size(); ++rank) {
      Expected other;
      std::memcpy(static_cast<void*>(&other), all[rank].data(), sizeof other);
      if (rank != team_.rank()) expected_total_.merge(other);
    }
  }

  [[nodiscard]] run::SampleTime sample() override {
    // A rank on its own has the answer when its kernel ends.
    const bool is_alone = team_.size() == 1;
    const auto time = run::time_on_device(team_, device_, [&] {
      run::run_own_kernels(team_, device_, [&] {
        arrays_.pass_through([&](auto segment, const Real* others) { start(segment, others); });
      });
      if (is_alone) return;
      fetch_own();
      combine_ranks();
    });
    if (is_alone) {
      fetch_own();
      combine_ranks();
    }
    // The parts come first, because they say which rank is at fault.
    run::throw_if_any_wrong(team_, mismatch(own_, expected_own_, part_));
    run::throw_if_any_wrong(team_, mismatch(total_, expected_total_, all_));
    return time;
  }

  /// Rounding or a larger element can hide a flipped bit from the answer, so each is looked at too.
  [[nodiscard]] std::uint64_t conclude() override {
    std::uint64_t altered = 0;
    team_.attempt([&] { altered = arrays_.count_altered(); });
    run::throw_if_any_wrong(team_,
                            altered == 0 ? "" : counted(altered, "element") + " changed in memory");
    const bool is_integer = pattern_of(reduction_) == backend::Pattern::steps;
    return backend::scramble(is_integer ? static_cast<std::uint64_t>(total_)
                                        : std::bit_cast<std::uint64_t>(total_));
  }

  [[nodiscard]] run::SampleCost cost() const override {
    const auto elements = static_cast<double>(part_.count);
    const auto& plan = arrays_.plan();
    // An exact addition is six plain ones for each part of the expansion.
    const int instructions =
        reduction_ == Reduction::exact_sum ? 6 * backend::expansion_length<Real> : 1;
    return {.memory_bytes = elements * static_cast<double>(arrays_.count() * sizeof(Real)),
            .only_reads = true,
            .instructions = elements * instructions,
            .computes_in_fp64 = reduction_ == Reduction::exact_sum || std::is_same_v<Real, double>,
            .launches = static_cast<double>(std::max<std::uint64_t>(2 * plan.chunks(), 1)),
            .spilled_bytes = plan.need.staging_bytes,
            .uploaded_bytes = static_cast<double>(plan.need.staging_bytes)};
  }

  [[nodiscard]] Seconds time_network() override {
    return run::time_messages(team_, device_, [&] { combine_ranks(); });
  }

  void describe_run(v1::BenchResult& result) const override {
    if (result.verified()) result.set_value(total_);
  }

  void release() override { arrays_.release(); }

 private:
  [[nodiscard]] backend::Fold fold() const {
    if (reduction_ == Reduction::minimum) return backend::Fold::minimum;
    return reduction_ == Reduction::maximum ? backend::Fold::maximum : backend::Fold::sum;
  }

  void start(const backend::Segment<Real>& segment, const Real* others) {
    switch (reduction_) {
      case Reduction::exact_sum: return kernels_.start_exact_sum(segment);
      case Reduction::dot: return kernels_.start_dot(segment, others);
      default: return kernels_.start_fold(fold(), segment);
    }
  }

  void fetch_own() {
    // With more ranks than elements, some have none.
    own_ = backend::with_operator(fold(), [](auto which) { return which.identity; });
    if (part_.count == 0) return;
    team_.attempt([&] {
      if (reduction_ == Reduction::exact_sum) exact_own_ = kernels_.finish_exact_sum();
      own_ = reduction_ == Reduction::exact_sum ? exact_own_.rounded() : kernels_.finish_fold();
    });
  }

  void combine_ranks() {
    if (reduction_ == Reduction::exact_sum) {
      backend::ExactSum total;
      total.add(exact_own_);  // Moves the carries, so that no number of ranks overflows a word.
      team_.sum_each(total.words);
      total_ = total.rounded();
    } else if (fold() == backend::Fold::sum) {
      total_ = team_.sum(own_);
    } else {
      total_ = fold() == backend::Fold::maximum ? team_.maximum(own_) : -team_.maximum(-own_);
    }
  }

  [[nodiscard]] std::string mismatch(double answer, const Expected& expected,
                                     const backend::Part& part) const {
    if (answer == expected.value()) return {};
    constexpr std::array names{"sum", "exact sum", "minimum", "maximum", "dot product"};
    return fmt::format("the {} of {} from index {} is {}, not {}",
                       names.at(static_cast<std::size_t>(reduction_)),
                       counted(part.count, "element"), part.first, answer, expected.value());
  }

  Reduction reduction_;
  backend::Part all_;
  backend::Part part_;
  mpi::Team& team_;
  backend::Device& device_;
  Kernels<Real>& kernels_;
  Arrays<Real> arrays_;
  Expected expected_own_;
  Expected expected_total_;
  backend::ExactSum exact_own_;
  double own_ = 0;
  double total_ = 0;
};

}  // namespace

template <typename Real>
std::unique_ptr<run::Workload> make_reduce(const v1::BenchRequest& request,
                                           const run::Allowance& allowance, mpi::Team& team,
                                           backend::Device& device) {
  return std::make_unique<Reduce<Real>>(request, allowance, team, device);
}

template std::unique_ptr<run::Workload> make_reduce<float>(const v1::BenchRequest&,
                                                           const run::Allowance&, mpi::Team&,
                                                           backend::Device&);
template std::unique_ptr<run::Workload> make_reduce<double>(const v1::BenchRequest&,
                                                            const run::Allowance&, mpi::Team&,
                                                            backend::Device&);

v1::BenchResult run_benchmark(const run::Context& context) {
  return run::run_workload(context, make_reduce<float>, make_reduce<double>);
}

}  // namespace preheat::kernels::reduce
