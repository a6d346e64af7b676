#include "kernels/stencil/light_cone.h"

#include <vector>

#include "kernels/backend/patterns.h"

namespace preheat::kernels::stencil {
namespace {

/// A row is taken in pieces, so that a grid of any width needs little memory.
constexpr std::int64_t piece_columns = 2048;

template <typename Visit>
void for_each_cell(const Box& box, const Visit& visit) {
  for (auto plane = box.first[2]; plane < box.end[2]; ++plane) {
    for (auto row = box.first[1]; row < box.end[1]; ++row) {
      for (auto column = box.first[0]; column < box.end[0]; ++column) visit(column, row, plane);
    }
  }
}

template <typename Real>
std::uint64_t piece_digest(const StencilProblem& problem, const Box& piece) {
  // The window's rim never changes. That is right where it is the grid's ring, and elsewhere too
  // far away for the error to arrive in time.
  const auto window =
      piece.grown(problem.steps, problem.axes).within(problem.grid().grown(1, problem.axes));
  const auto row_step = window.length(0);
  const auto plane_step = row_step * window.length(1);
  const auto at = [&](auto column, auto row, auto plane) {
    return (plane - window.first[2]) * plane_step + (row - window.first[1]) * row_step +
           (column - window.first[0]);
  };

  std::vector<Real> now(window.cells());
  for_each_cell(window,
                [&](auto... place) { now[at(place...)] = backend::initial_cell<Real>(place...); });
  auto next = now;
  for (std::uint32_t step = 0; step < problem.steps; ++step) {
    for_each_cell(window.grown(-1, problem.axes), [&](auto... place) {
      const Real* cell = &now[at(place...)];
      const Real flat = (cell[-1] + cell[1]) + (cell[-row_step] + cell[row_step]);
      next[at(place...)] = problem.axes == 2
                               ? flat / 4
                               : (flat + (cell[-plane_step] + cell[plane_step])) * (Real{1} / 6);
    });
    now.swap(next);
  }

  std::uint64_t digest = 0;
  for_each_cell(
      piece, [&](auto... place) { digest += backend::digest_term(now[at(place...)], place...); });
  return digest;
}

}  // namespace

template <typename Real>
std::uint64_t expected_digest(const StencilProblem& problem, const Box& box) {
  std::uint64_t digest = 0;
  for (auto first = box.first[0]; first < box.end[0]; first += piece_columns) {
    digest += piece_digest<Real>(problem, box.cut(0, first, first + piece_columns));
  }
  return digest;
}

template std::uint64_t expected_digest<float>(const StencilProblem&, const Box&);
template std::uint64_t expected_digest<double>(const StencilProblem&, const Box&);

}  // namespace preheat::kernels::stencil
