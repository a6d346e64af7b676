/// What a benchmark provides to the loop that times it.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "common/units.h"
#include "kernels/backend/device.h"
#include "kernels/mpi/team.h"
#include "kernels/run/capacity.h"
#include "preheat/v1/bench.pb.h"

namespace preheat::kernels::run {

/// One rank's times in one sample.
struct SampleTime {
  Seconds total{};
  /// The part in which its own device worked.
  Seconds compute{};
};

/// The minimum work that one sample gives one rank's hardware.
struct SampleCost {
  double memory_bytes = 0;
  bool only_reads = false;
  double instructions = 0;  ///< Floating-point ones, each on one value.
  bool computes_in_fp64 = false;
  double launches = 0;
  bool is_graph = false;
  std::uint64_t spilled_bytes = 0;
  double uploaded_bytes = 0;
  double downloaded_bytes = 0;
};

/// One rank's part of a benchmark. Every rank makes the same calls, in the order below.
class Workload {
 public:
  virtual ~Workload() = default;

  /// Must not overflow for any size, since it is called before the size is accepted.
  [[nodiscard]] virtual MemoryNeed memory_need() const = 0;

  /// Allocates, and works out the right answer.
  virtual void prepare() = 0;
  /// Solves the problem once, checks the answer, and returns this rank's time.
  [[nodiscard]] virtual SampleTime sample() = 0;
  /// Makes any last checks, and returns the answer's checksum.
  [[nodiscard]] virtual std::uint64_t conclude() = 0;

  [[nodiscard]] virtual SampleCost cost() const = 0;
  /// What a sample's messages take when nothing else goes on.
  [[nodiscard]] virtual Seconds time_network() = 0;
  /// Adds what only this benchmark knows. It is also called after a wrong answer.
  virtual void describe_run(v1::BenchResult& result) const = 0;
  /// Frees the data. Only `cost` and `describe_run` may follow.
  virtual void release() = 0;
};

[[nodiscard]] inline bool is_weak(const v1::BenchRequest& request) {
  return request.scaling() == v1::BenchRequest::WEAK;
}

/// Thrown on every rank at once.
class WrongAnswer : public std::runtime_error {
 public:
  WrongAnswer(int rank, const std::string& failure) : std::runtime_error(failure), rank_(rank) {}
  [[nodiscard]] int rank() const { return rank_; }

 private:
  int rank_;
};

/// Throws WrongAnswer for the first rank whose `failure` is not empty. An error in a Team::attempt
/// is thrown instead, because it explains any wrong answer that follows it.
void throw_if_any_wrong(mpi::Team& team, const std::string& failure);

/// Times `work` on the device's clock, from a common start. It launches its kernels with
/// `run_own_kernels`.
template <typename Work>
[[nodiscard]] SampleTime time_on_device(mpi::Team& team, backend::Device& device,
                                        const Work& work) {
  team.attempt([&] {
    std::ignore = device.take_stopwatch();
    device.wait();
  });
  team.barrier();
  team.attempt([&] { device.start_timer(); });
  work();
  SampleTime time;
  team.attempt([&] {
    time.total = device.stop_timer();
    time.compute = team.size() == 1 ? time.total : device.take_stopwatch();
  });
  return time;
}

/// The best of a few calls of `communicate`, on the clock that times the samples.
[[nodiscard]] Seconds time_messages(mpi::Team& team, backend::Device& device,
                                    const std::function<void()>& communicate);

/// Runs `kernels` in a Team::attempt, and counts them as this rank's compute time. A rank on its
/// own waits for nobody, and is spared the stopwatch's cost.
template <typename Work>
void run_own_kernels(mpi::Team& team, backend::Device& device, const Work& kernels) {
  team.attempt([&] {
    if (team.size() > 1) device.resume_stopwatch();
    kernels();
    if (team.size() > 1) device.pause_stopwatch();
  });
}

}  // namespace preheat::kernels::run
