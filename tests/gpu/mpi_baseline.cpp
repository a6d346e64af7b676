/// A bare loop of MPI_Allreduce on floats: the baseline of `preheat-bench allreduce`.
///
/// The arguments are pairs of a size in bytes and a number of iterations. For each it prints the
/// median time of one all-reduce in five samples, averaged over the ranks.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <vector>

int main(int count, char** arguments) {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int at = 1; at + 1 < count; at += 2) {
    const std::vector<float> input(std::stoul(arguments[at]) / sizeof(float), 1);
    std::vector<float> sum(input.size());
    const int iterations = std::stoi(arguments[at + 1]);
    std::array<double, 6> times{};  // The first one warms up.
    for (auto& time : times) {
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      for (int done = 0; done < iterations; ++done) {
        MPI_Allreduce(input.data(), sum.data(), static_cast<int>(sum.size()), MPI_FLOAT, MPI_SUM,
                      MPI_COMM_WORLD);
      }
      time = (MPI_Wtime() - start) / iterations / ranks;
      MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (std::ranges::count(sum, static_cast<float>(ranks)) != std::ssize(sum)) {
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    std::sort(times.begin() + 1, times.end());
    if (rank == 0) std::printf("%g\n", times[3]);
  }
  MPI_Finalize();
}
