#include "kernels/cpu/vector_kernels.h"

#include <algorithm>
#include <array>

#include "kernels/backend/patterns.h"

// Highway includes this file again for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/vector_kernels.cpp"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace preheat::kernels::cpu::HWY_NAMESPACE {
namespace {

namespace simd = hwy::HWY_NAMESPACE;

// Several vectors are passed as several arguments, because Arm's scalable ones cannot form an
// array.

template <typename Real>
using VectorTag = simd::CappedTag<Real, backend::row_alignment_bytes / sizeof(Real)>;
/// For the elements that are left over.
template <typename Real>
using LaneTag = simd::CappedTag<Real, 1>;

template <typename Tag>
HWY_INLINE std::int64_t lanes_of(Tag tag) {
  return static_cast<std::int64_t>(simd::Lanes(tag));
}

template <typename Operator, typename Vector>
HWY_INLINE Vector combine(Vector left, Vector right) {
  if constexpr (std::is_same_v<Operator, backend::Minimum>) return simd::Min(left, right);
  if constexpr (std::is_same_v<Operator, backend::Maximum>) return simd::Max(left, right);
  return simd::Add(left, right);
}

template <typename Operator, typename Tag, typename Vector>
HWY_INLINE double fold_lanes(Tag tag, Vector lanes) {
  if constexpr (std::is_same_v<Operator, backend::Minimum>) lanes = simd::MinOfLanes(tag, lanes);
  if constexpr (std::is_same_v<Operator, backend::Maximum>) lanes = simd::MaxOfLanes(tag, lanes);
  if constexpr (std::is_same_v<Operator, backend::Sum>) lanes = simd::SumOfLanes(tag, lanes);
  return simd::GetLane(lanes);
}

// Each kind of term has `load`, which fills the vectors with the terms from `first` on.

template <typename Real>
struct Elements {
  const Real* elements;

  template <typename Tag, typename... Vectors>
  HWY_INLINE void load(Tag tag, std::int64_t first, Vectors&... terms) const {
    ((terms = simd::LoadU(tag, elements + first), first += lanes_of(tag)), ...);
  }
};

template <typename Real>
struct Products {
  Elements<Real> left;
  const Real* factors;

  template <typename Tag, typename... Vectors>
  HWY_INLINE void load(Tag tag, std::int64_t first, Vectors&... terms) const {
    left.load(tag, first, terms...);
    ((terms = simd::Mul(terms, simd::LoadU(tag, factors + first)), first += lanes_of(tag)), ...);
  }
};

template <typename Real>
struct Chained {
  Elements<Real> elements;
  int links;
  Real one;

  template <typename Tag, typename... Vectors>
  HWY_INLINE void load(Tag tag, std::int64_t first, Vectors&... terms) const {
    elements.load(tag, first, terms...);
    for (int link = 0; link < links; ++link) {
      ((terms = simd::MulAdd(terms, simd::Set(tag, one), simd::Set(tag, Real{1}))), ...);
    }
  }
};

template <typename Operator, typename Real, template <typename> typename Terms>
double fold_terms(const Terms<Real>& source, std::int64_t count) {
  const VectorTag<Real> tag;
  const auto group = 8 * lanes_of(tag);  // Enough to hide the latency of a multiply-add.
  double total = Operator::identity;
  std::int64_t index = 0;
  while (index + group <= count) {
    auto run = simd::Set(tag, static_cast<Real>(Operator::identity));
    for (const auto end = std::min(count, index + backend::exact_run_length); index + group <= end;
         index += group) {
      simd::Vec<decltype(tag)> a, b, c, d, e, f, g, h;
      source.load(tag, index, a, b, c, d, e, f, g, h);
      a = combine<Operator>(combine<Operator>(a, b), combine<Operator>(c, d));
      e = combine<Operator>(combine<Operator>(e, f), combine<Operator>(g, h));
      run = combine<Operator>(run, combine<Operator>(a, e));
    }
    total = Operator::combine(total, fold_lanes<Operator>(tag, run));
  }
  for (; index < count; ++index) {
    simd::Vec<LaneTag<Real>> term;
    source.load(LaneTag<Real>(), index, term);
    total = Operator::combine(total, double{simd::GetLane(term)});
  }
  return total;
}

template <typename Real>
double fold(backend::Fold which, const Real* elements, std::int64_t count) {
  if (which == backend::Fold::minimum)
    return fold_terms<backend::Minimum>(Elements<Real>{elements}, count);
  if (which == backend::Fold::maximum)
    return fold_terms<backend::Maximum>(Elements<Real>{elements}, count);
  return fold_terms<backend::Sum>(Elements<Real>{elements}, count);
}

template <typename Real>
double dot(const Real* elements, const Real* factors, std::int64_t count) {
  return fold_terms<backend::Sum>(Products<Real>{{elements}, factors}, count);
}

template <typename Real>
double chained_sum(const Real* elements, std::int64_t count, int links, Real one) {
  return fold_terms<backend::Sum>(Chained<Real>{{elements}, links, one}, count);
}

/// Adds `value` to `part`, and leaves the rounding error in its place.
template <typename Vector>
HWY_INLINE void add_exactly(Vector& part, Vector& value) {
  const auto sum = simd::Add(part, value);
  const auto taken = simd::Sub(sum, part);
  value = simd::Add(simd::Sub(part, simd::Sub(sum, taken)), simd::Sub(value, taken));
  part = sum;
}

/// Each lane's sum is held in `parts`, each of which catches the rounding errors of the one before.
/// False, with `total` untouched, when something falls through all of them.
template <typename Real, typename... Vectors>
HWY_INLINE bool try_exact_run(const Real* elements, std::int64_t count, backend::ExactSum& total,
                              Vectors... parts) {
  const VectorTag<double> tag;
  if constexpr (sizeof...(parts) < backend::expansion_length<Real>) {
    return try_exact_run(elements, count, total, parts..., simd::Zero(tag));
  } else {
    auto lost = simd::Zero(tag);
    for (std::int64_t index = 0; index < count; index += lanes_of(tag)) {
      auto value = simd::Zero(tag);
      if constexpr (std::is_same_v<Real, float>) {
        const simd::Rebind<float, VectorTag<double>> narrow;
        value = simd::PromoteTo(tag, simd::LoadU(narrow, elements + index));
      } else {
        value = simd::LoadU(tag, elements + index);
      }
      (add_exactly(parts, value), ...);
      lost = simd::Or(lost, value);
    }
    if (!simd::AllTrue(tag, simd::Eq(lost, simd::Zero(tag)))) return false;
    std::array<double, sizeof...(parts) * backend::row_alignment_bytes / sizeof(double)> values{};
    double* end = values.data();
    ((simd::StoreU(parts, tag, end), end += lanes_of(tag)), ...);
    for (const double* value = values.data(); value != end; ++value) total.add(*value);
    return true;
  }
}

template <typename Real>
backend::ExactSum exact_sum(const Real* elements, std::int64_t count) {
  const auto lanes = lanes_of(VectorTag<double>());
  backend::ExactSum total;
  for (std::int64_t first = 0; first < count;) {
    const auto end = std::min(count, first + 4096 * lanes);
    const auto in_vectors = (end - first) / lanes * lanes;
    if (try_exact_run(elements + first, in_vectors, total)) first += in_vectors;
    for (; first < end; ++first) total.add(elements[first]);
  }
  return total;
}

/// Sweeps full vectors from `column` on, and moves it past them.
template <bool is_3d, typename Tag, typename Real>
HWY_INLINE double sweep_vectors(Tag tag, const RowSweep<Real> row, std::int64_t& next_column) {
  const auto scale = simd::Set(tag, is_3d ? Real{1} / 6 : Real{0.25});
  auto squares = simd::Zero(tag);
  auto column = next_column;
  for (; column + lanes_of(tag) <= row.width; column += lanes_of(tag)) {
    const Real* centre = row.centre + column;
    auto sum = simd::Add(
        simd::Add(simd::LoadU(tag, centre - 1), simd::LoadU(tag, centre + 1)),
        simd::Add(simd::LoadU(tag, row.above + column), simd::LoadU(tag, row.below + column)));
    if constexpr (is_3d) {
      sum = simd::Add(sum, simd::Add(simd::LoadU(tag, row.front + column),
                                     simd::LoadU(tag, row.back + column)));
    }
    const auto mean = simd::Mul(sum, scale);
    if (row.wants_squares) {
      const auto change = simd::Sub(mean, simd::LoadU(tag, centre));
      squares = simd::MulAdd(change, change, squares);
    }
    if (std::is_same_v<Tag, VectorTag<Real>> && row.stores == Stores::streaming) {
      simd::Stream(mean, tag, row.to + column);
    } else {
      simd::StoreU(mean, tag, row.to + column);
    }
  }
  next_column = column;
  return fold_lanes<backend::Sum>(tag, squares);
}

template <bool is_3d, typename Real>
double sweep_row_in(const RowSweep<Real>& row) {
  std::int64_t column = 0;
  const double squares = sweep_vectors<is_3d>(VectorTag<Real>(), row, column);
  return squares + sweep_vectors<is_3d>(LaneTag<Real>(), row, column);
}

template <typename Real>
double sweep_row(const RowSweep<Real>& row) {
  return row.front == nullptr ? sweep_row_in<false>(row) : sweep_row_in<true>(row);
}

template <typename Real, typename... Vectors>
HWY_INLINE std::uint64_t run_chains(const probes::Chains<Real>& chains, Vectors... values) {
  const VectorTag<Real> tag;
  if constexpr (sizeof...(values) < probes::chain_count) {
    return run_chains(chains, values..., simd::Set(tag, chains.starts[sizeof...(values)]));
  } else {
    const auto factor = simd::Set(tag, chains.factor);
    const auto addend = simd::Set(tag, chains.addend);
    for (int link = 0; link < probes::chain_links; ++link) {
      ((values = simd::MulAdd(values, factor, addend)), ...);
    }
    std::uint64_t wrong = 0;
    const Real* end = chains.ends;
    ((wrong += simd::CountTrue(tag, simd::Not(simd::Eq(values, simd::Set(tag, *end++))))), ...);
    return wrong;
  }
}

template <typename Real>
const VectorKernels<Real>* kernels_in() {
  static const VectorKernels<Real> kernels{.lanes = static_cast<int>(lanes_of(VectorTag<Real>())),
                                           .fuses = HWY_NATIVE_FMA != 0,
                                           .fold = fold<Real>,
                                           .dot = dot<Real>,
                                           .chained_sum = chained_sum<Real>,
                                           .exact_sum = exact_sum<Real>,
                                           .sweep_row = sweep_row<Real>,
                                           .chains = run_chains<Real>};
  return &kernels;
}

// Highway cannot export a template.
const VectorKernels<float>* fp32_kernels() { return kernels_in<float>(); }
const VectorKernels<double>* fp64_kernels() { return kernels_in<double>(); }

}  // namespace
}  // namespace preheat::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace preheat::kernels::cpu {

HWY_EXPORT(fp32_kernels);
HWY_EXPORT(fp64_kernels);

template <>
const VectorKernels<float>& vector_kernels() {
  return *HWY_DYNAMIC_DISPATCH(fp32_kernels)();
}

template <>
const VectorKernels<double>& vector_kernels() {
  return *HWY_DYNAMIC_DISPATCH(fp64_kernels)();
}

void flush_streaming_stores() { hwy::FlushStream(); }

}  // namespace preheat::kernels::cpu
#endif
