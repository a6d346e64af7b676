/// Swaps the edges of a rank's block with its neighbours.
#pragma once

#include <map>
#include <vector>

#include "kernels/mpi/team.h"
#include "kernels/stencil/grid.h"

namespace preheat::kernels::stencil {

/// Where the packed edges wait for MPI.
enum class Mailboxes { device, pinned };

/// Kernels pack each edge straight into its mailbox and unpack it from there, so pinned memory
/// costs no extra copy. An exchange is `pack`, `send`, the function that `send` returns, and
/// `unpack`.
template <typename Real>
class HaloExchange {
 public:
  HaloExchange(const StencilProblem& problem, const Extent& rank_grid, int deepest,
               Mailboxes mailboxes, mpi::Team& team, backend::Device& device)
      : mailboxes_(mailboxes), team_(team), device_(device) {
    for (const int sweeps : pass_depths) {
      if (sweeps <= deepest) routes_[sweeps] = routes_of(problem, rank_grid, team.rank(), sweeps);
    }
    for (const auto& route : routes_.rbegin()->second) {
      bytes_ += (route.sent.cells() + route.received.cells()) * sizeof(Real);
    }
  }

  [[nodiscard]] run::MemoryNeed need() const {
    return mailboxes_ == Mailboxes::device ? run::MemoryNeed{bytes_, 0}
                                           : run::MemoryNeed{0, bytes_};
  }
  [[nodiscard]] std::size_t neighbours(int sweeps) const { return routes_.at(sweeps).size(); }

  void allocate() {
    if (bytes_ == 0) return;
    memory_ = mailboxes_ == Mailboxes::device ? device_.allocate(bytes_)
                                              : device_.allocate_staging(bytes_);
  }

  void release() { memory_.reset(); }

  void pack(const Grid<Real>& grid, int side, int sweeps) const {
    team_.attempt([&] {
      for_each_route(sweeps, [&](const Route& route, Real* outgoing, Real* /*incoming*/) {
        grid.read(route.sent, side, packed(outgoing, route.sent));
      });
      // A marker, so that `send` need not wait for kernels that are launched after this.
      device_.order(backend::Queue::compute, backend::Queue::download);
    });
  }

  /// Neighbours must call it too. It returns the function that waits for their edges.
  [[nodiscard]] std::function<void()> send(int sweeps) const {
    // This also waits for the last `unpack`, whose mailboxes MPI is about to overwrite.
    team_.attempt([&] { device_.wait_for(backend::Queue::download); });
    std::vector<mpi::Transfer> transfers;
    for_each_route(sweeps, [&](const Route& route, Real* outgoing, Real* incoming) {
      transfers.push_back({route.neighbour, std::as_bytes(std::span(outgoing, route.sent.cells())),
                           std::as_writable_bytes(std::span(incoming, route.received.cells()))});
    });
    return team_.start_exchange(transfers);
  }

  void unpack(const Grid<Real>& grid, int side, int sweeps) const {
    team_.attempt([&] {
      for_each_route(sweeps, [&](const Route& route, Real* /*outgoing*/, Real* incoming) {
        grid.write(route.received, side, packed(incoming, route.received));
      });
    });
  }

 private:
  [[nodiscard]] static backend::Tile<Real> packed(Real* mailbox, const Box& box) {
    return {mailbox,
            box.length(0),
            box.length(0),
            box.length(1),
            box.first[0],
            box.first[1],
            box.length(0) * box.length(1),
            box.length(2),
            box.first[2]};
  }

  template <typename Visit>
  void for_each_route(int sweeps, const Visit& visit) const {
    Real* outgoing = static_cast<Real*>(memory_.get());
    for (const auto& route : routes_.at(sweeps)) {
      Real* incoming = outgoing + route.sent.cells();
      visit(route, outgoing, incoming);
      outgoing = incoming + route.received.cells();
    }
  }

  Mailboxes mailboxes_;
  mpi::Team& team_;
  backend::Device& device_;
  std::map<int, std::vector<Route>> routes_;
  std::uint64_t bytes_ = 0;
  backend::Memory memory_;
};

}  // namespace preheat::kernels::stencil
