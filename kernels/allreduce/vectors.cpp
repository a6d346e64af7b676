#include "kernels/allreduce/vectors.h"

#include <algorithm>
#include <set>

#include "common/text.h"
#include "common/units.h"
#include "kernels/run/spread.h"

namespace preheat::kernels::allreduce {
namespace {

/// Long enough to hide the barrier before a sample and the wait after it.
constexpr double sample_seconds = 0.02;
/// The first all-reduce of a sample also waits for the last rank to start. So a sample has 20, as
/// in nccl-tests, unless they would take longer than `long_sample_seconds`.
constexpr double usual_iterations = 20;
constexpr double long_sample_seconds = 0.1;
constexpr double max_iterations = 10'000;

double iterations_for(double seconds_each) {
  const double least = std::clamp(long_sample_seconds / seconds_each, 2.0, usual_iterations);
  return std::clamp(sample_seconds / seconds_each, least, max_iterations);
}

/// Says who is wrong, given how many elements of this rank's two vectors are.
void explain(Measurement& measurement, const mpi::Team& team, std::uint64_t wrong_inputs,
             std::uint64_t wrong_sums) {
  const auto hosts = team.gather(mpi::host_name());
  // A rank whose own data changed spoils everyone's sums.
  const bool is_input = team.sum(wrong_inputs) > 0;
  const auto counts = team.gather(is_input ? wrong_inputs : wrong_sums);
  std::vector<int> ranks;
  std::set<std::string> wrong_hosts;
  for (int rank = 0; rank < team.size(); ++rank) {
    if (counts[rank] == 0) continue;
    ranks.push_back(rank);
    wrong_hosts.insert(hosts[rank]);
  }
  const int first = ranks.front();
  measurement.failure = fmt::format(
      "at {}, rank {} on {} has {} in its {}{}", format_bytes(measurement.point.bytes()), first,
      hosts[first], counted(counts[first], "wrong element"), is_input ? "input" : "sum",
      ranks.size() > 1 ? fmt::format(", one of {} such ranks", ranks.size()) : "");
  // Sums travel on from rank to rank, so one that several nodes see may have come from any.
  if (wrong_hosts.size() == 1) measurement.blamed_host = hosts[first];
}

}  // namespace

Vectors::Vectors(backend::Device& device, v1::Precision precision, std::uint64_t largest_bytes)
    : device_(device),
      precision_(precision),
      input_(device.allocate(largest_bytes)),
      output_(device.allocate(largest_bytes)) {}

Measurement Vectors::measure(mpi::Team& team, fabric::Fabric& fabric, std::uint64_t bytes,
                             unsigned samples) {
  return precision_ == v1::FP64 ? measure_as<double>(team, fabric, bytes, samples)
                                : measure_as<float>(team, fabric, bytes, samples);
}

/// Rank r holds the array of patterns.h from its element r on. So each element of the sum is a run
/// of consecutive ones: an integer, which is known in closed form and exact in any order.
template <typename Real>
Measurement Vectors::measure_as(mpi::Team& team, fabric::Fabric& fabric, std::uint64_t bytes,
                                unsigned samples) {
  auto& arrays = backend::kernels_of<Real>(device_).arrays;
  const auto count = static_cast<std::int64_t>(bytes / sizeof(Real));
  backend::Segment<Real> input{static_cast<Real*>(input_.get()), count, count + team.rank()};
  backend::Segment<Real> sum{static_cast<Real*>(output_.get()), count, count};
  sum.terms = team.size();

  const auto time_each = [&](int iterations) {
    team.barrier();
    const auto own = run::time_of([&] {
      fabric.sum(input.elements, sum.elements, count, precision_, iterations);
      fabric.finish();
    });
    return team.sum(own.count()) / team.size() / iterations;
  };

  Measurement measurement;
  measurement.point.set_bytes(bytes);
  std::vector<double> times;
  int iterations = 0;
  while (times.size() < samples) {
    // With new data, an element that the library leaves alone is a wrong one.
    input.first_index += team.size();
    sum.first_index += team.size();
    team.together([&] {
      arrays.fill(input);
      device_.wait();
    });
    if (iterations == 0) {
      time_each(1);  // It connects the ranks and registers the memory.
      const auto fitting = [&](double each) {
        return static_cast<int>(team.maximum(iterations_for(each)));
      };
      // Two short iterations mostly measure the barrier before them, so that is only a first guess.
      iterations = fitting(time_each(2));
      if (iterations > 2) iterations = fitting(time_each(iterations));
    } else {
      times.push_back(time_each(iterations));
    }
    std::uint64_t wrong_sums = 0;
    team.together([&] { wrong_sums = arrays.count_altered(sum); });
    if (team.sum(wrong_sums) == 0) continue;
    std::uint64_t wrong_inputs = 0;
    team.together([&] { wrong_inputs = arrays.count_altered(input); });
    explain(measurement, team, wrong_inputs, wrong_sums);
    return measurement;
  }
  auto& point = measurement.point;
  *point.mutable_seconds() = run::spread_of(times);
  point.set_iterations(iterations);
  point.set_algorithm_bytes_per_second(static_cast<double>(bytes) / point.seconds().median());
  if (team.size() > 1) {
    point.set_bus_bytes_per_second(point.algorithm_bytes_per_second() * bus_factor(team.size()));
  }
  return measurement;
}

}  // namespace preheat::kernels::allreduce
