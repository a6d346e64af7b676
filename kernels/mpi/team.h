/// The ranks of one run, and how they fail together. Nothing else calls MPI.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "kernels/mpi/activity.h"

namespace preheat::kernels::mpi {

/// Thrown on every rank at once, so that all of them can shut down cleanly.
class TeamError : public Error {
 public:
  using Error::Error;
};

/// All ranks, or those that share this one's memory.
enum class Scope { world, node };

/// What goes to a neighbour and what comes back.
struct Transfer {
  int peer;
  std::span<const std::byte> outgoing;
  std::span<std::byte> incoming;
};

/// A rank that threw between two messages would leave the others waiting. So work that can fail
/// runs in `attempt`, which notes the failure and lets the rank go on sending and receiving, until
/// the next `agree` throws it everywhere.
class Team {
 public:
  /// A team of one, which never starts MPI.
  Team();
  /// Joins the ranks that mpirun or srun launched. Without a launcher it is a team of one,
  /// and the node needs no MPI.
  /// With `lowest_latency`, MPI is not told of this process's other threads, none of which calls
  /// it. Open MPI 4 would take locks for them, which makes a small all-reduce 70% slower.
  [[nodiscard]] static Team join(bool lowest_latency = false);
  ~Team();

  [[nodiscard]] bool uses_mpi() const { return connection_ != nullptr; }
  [[nodiscard]] int rank(Scope scope = Scope::world) const;
  [[nodiscard]] int size(Scope scope = Scope::world) const;
  /// The first line of what MPI says about itself.
  [[nodiscard]] std::string library_version() const;
  /// Any thread may read it.
  [[nodiscard]] Activity& activity() const { return *activity_; }

  /// Runs `work`, which must not communicate, unless an earlier attempt on this rank has failed.
  template <typename Work>
  void attempt(const Work& work) {
    if (failure_) return;
    try {
      work();
    } catch (const std::exception& error) {
      note_failure(error);
    }
  }

  /// Swaps data with each peer, who must do the same.
  void exchange(std::span<const Transfer> transfers) const;
  /// The same, but it returns a function that waits for the end, and must be called once.
  [[nodiscard]] std::function<void()> start_exchange(std::span<const Transfer> transfers) const;
  /// Whether MPI says that a transfer may lie in the memory of a "cuda" or "hip" GPU.
  [[nodiscard]] bool takes_device_memory(std::string_view backend) const;

  /// One message of up to 1 GiB. The peer must receive just as many bytes.
  void send(int peer, std::span<const std::byte> bytes) const;
  void receive(int peer, std::span<std::byte> bytes) const;

  /// Ends every rank. For a failure that the others cannot be told of.
  [[noreturn]] void abort(ExitStatus status) const;

  // Every rank must make the calls below, in the same order.

  /// Throws a TeamError if an attempt has failed on any rank.
  void agree();

  /// `attempt`, then `agree`.
  template <typename Work>
  void together(const Work& work) {
    attempt(work);
    agree();
  }

  /// The ranks that give the same `group`, as a team that must end before this one does.
  [[nodiscard]] Team split(int group) const;

  void barrier() const;
  /// MPI_Allreduce on floats or doubles, with nothing around it.
  template <typename Real>
  void sum_vectors(const Real* from, Real* to, std::size_t count) const;
  /// Rank 0's bytes replace everyone's.
  void broadcast(std::span<std::byte> bytes) const;
  [[nodiscard]] double sum(double value) const;
  /// Modulo 2^64.
  [[nodiscard]] std::uint64_t sum(std::uint64_t value) const;
  void sum_each(std::span<std::int64_t> values) const;
  [[nodiscard]] double maximum(double value) const;
  /// Everyone's value, by rank.
  [[nodiscard]] std::vector<std::uint64_t> gather(std::uint64_t value,
                                                  Scope scope = Scope::world) const;
  [[nodiscard]] std::vector<std::string> gather(const std::string& text,
                                                Scope scope = Scope::world) const;

 private:
  struct Connection;

  Team(std::unique_ptr<Connection> connection, std::shared_ptr<Activity> activity);
  [[nodiscard]] Activity::Wait collective_step() const;
  void note_failure(const std::exception& error);

  std::unique_ptr<Connection> connection_;
  std::shared_ptr<Activity> activity_ = std::make_shared<Activity>();
  std::optional<Error> failure_;
};

/// In a job, Slurm's name for the node, which is the one that `-w` and scontrol take.
[[nodiscard]] std::string host_name();

}  // namespace preheat::kernels::mpi
