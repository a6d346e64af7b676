#include "kernels/reduce/reduce.h"

#include <bit>
#include <cstring>

#include "common/text.h"
#include "kernels/backend/patterns.h"
#include "kernels/reduce/arrays.h"
#include "kernels/reduce/expected.h"

namespace preheat::kernels {
namespace {

Reduction reduction_of(const v1::BenchRequest& request) {
  switch (request.operation()) {
    case v1::BenchRequest::MIN: return Reduction::minimum;
    case v1::BenchRequest::MAX: return Reduction::maximum;
    case v1::BenchRequest::DOT: return Reduction::dot;
    default: return request.reproducible() ? Reduction::exact_sum : Reduction::sum;
  }
}

std::vector<Pattern> patterns_of(Reduction reduction) {
  if (reduction == Reduction::dot) return {pattern_of(reduction), Pattern::weights};
  return {pattern_of(reduction)};
}

template <typename Real>
class Reduce final : public Workload {
 public:
  Reduce(const v1::BenchRequest& request, const Allowance& allowance, Team& team, Device& device)
      : reduction_(reduction_of(request)),
        whole_{0, saturating_multiply(request.elements(), is_weak(request) ? team.size() : 1)},
        part_(part_of(whole_.count, team.size(), team.rank())),
        team_(team),
        device_(device),
        kernels_(kernels_of<Real>(device)),
        arrays_(part_, patterns_of(reduction_), allowance, device) {}

  [[nodiscard]] MemoryNeed memory_need() const override { return arrays_.plan().need; }

  void prepare() override {
    team_.together([&] {
      if (whole_.count > longest_exact_array) {
        fail(Fault::bad_input, "an array of more than {} elements cannot be verified",
             longest_exact_array);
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

  [[nodiscard]] SampleTime sample() override {
    // A rank on its own has the answer when its kernel ends.
    const bool is_alone = team_.size() == 1;
    const auto time = time_on_device(team_, device_, [&] {
      compute(team_, device_, [&] {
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
    raise_objections(team_, objection_to(own_, expected_own_, part_));
    raise_objections(team_, objection_to(total_, expected_total_, whole_));
    return time;
  }

  /// Rounding or a larger element can hide a flipped bit from the answer, so each is looked at too.
  [[nodiscard]] std::uint64_t conclude() override {
    std::uint64_t altered = 0;
    team_.attempt([&] { altered = arrays_.count_altered(); });
    raise_objections(team_, altered == 0 ? "" : counted(altered, "element") + " changed in memory");
    const bool is_whole_number = pattern_of(reduction_) == Pattern::steps;
    return scramble(is_whole_number ? static_cast<std::uint64_t>(total_)
                                    : std::bit_cast<std::uint64_t>(total_));
  }

  [[nodiscard]] Demands demands() const override {
    const auto elements = static_cast<double>(part_.count);
    const auto& plan = arrays_.plan();
    // An exact addition is six plain ones for each part of the expansion.
    const int instructions = reduction_ == Reduction::exact_sum ? 6 * expansion_length<Real> : 1;
    return {.memory_bytes = elements * static_cast<double>(arrays_.count() * sizeof(Real)),
            .instructions = elements * instructions,
            .computes_in_fp64 = reduction_ == Reduction::exact_sum || std::is_same_v<Real, double>,
            .launches = static_cast<double>(std::max<std::uint64_t>(2 * plan.chunks(), 1)),
            .spilled_bytes = plan.need.staging_bytes,
            .uploaded_bytes = static_cast<double>(plan.need.staging_bytes)};
  }

  [[nodiscard]] Seconds time_network() override {
    return time_messages(team_, device_, [&] { combine_ranks(); });
  }

  void describe_run(v1::BenchResult& result) const override {
    if (result.verified()) result.set_value(total_);
  }

  void release() override { arrays_.release(); }

 private:
  [[nodiscard]] Fold fold() const {
    if (reduction_ == Reduction::minimum) return Fold::minimum;
    return reduction_ == Reduction::maximum ? Fold::maximum : Fold::sum;
  }

  void start(const Segment<Real>& segment, const Real* others) {
    switch (reduction_) {
      case Reduction::exact_sum: return kernels_.start_exact_sum(segment);
      case Reduction::dot: return kernels_.start_dot(segment, others);
      default: return kernels_.start_fold(fold(), segment);
    }
  }

  void fetch_own() {
    // With more ranks than elements, some have none.
    own_ = with_operator(fold(), [](auto which) { return which.identity; });
    if (part_.count == 0) return;
    team_.attempt([&] {
      if (reduction_ == Reduction::exact_sum) exact_own_ = kernels_.finish_exact_sum();
      own_ = reduction_ == Reduction::exact_sum ? exact_own_.rounded() : kernels_.finish_fold();
    });
  }

  void combine_ranks() {
    if (reduction_ == Reduction::exact_sum) {
      ExactSum total;
      total.add(exact_own_);  // Moves the carries, so that no number of ranks overflows a word.
      team_.sum_each(total.words);
      total_ = total.rounded();
    } else if (fold() == Fold::sum) {
      total_ = team_.sum(own_);
    } else {
      total_ = fold() == Fold::maximum ? team_.maximum(own_) : -team_.maximum(-own_);
    }
  }

  [[nodiscard]] std::string objection_to(double answer, const Expected& expected,
                                         const Part& part) const {
    if (answer == expected.value()) return {};
    constexpr std::array names{"sum", "exact sum", "minimum", "maximum", "dot product"};
    return fmt::format("the {} of {} from index {} is {}, not {}",
                       names.at(static_cast<std::size_t>(reduction_)),
                       counted(part.count, "element"), part.first, answer, expected.value());
  }

  Reduction reduction_;
  Part whole_;
  Part part_;
  Team& team_;
  Device& device_;
  Kernels<Real>& kernels_;
  Arrays<Real> arrays_;
  Expected expected_own_;
  Expected expected_total_;
  ExactSum exact_own_;
  double own_ = 0;
  double total_ = 0;
};

}  // namespace

template <typename Real>
std::unique_ptr<Workload> make_reduce(const v1::BenchRequest& request, const Allowance& allowance,
                                      Team& team, Device& device) {
  return std::make_unique<Reduce<Real>>(request, allowance, team, device);
}

template std::unique_ptr<Workload> make_reduce<float>(const v1::BenchRequest&, const Allowance&,
                                                      Team&, Device&);
template std::unique_ptr<Workload> make_reduce<double>(const v1::BenchRequest&, const Allowance&,
                                                       Team&, Device&);

}  // namespace preheat::kernels
