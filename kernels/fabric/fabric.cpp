#include "kernels/fabric/fabric.h"

#include <set>

#include "common/file.h"
#include "common/messages.h"
#include "kernels/fabric/nccl.h"
#include "kernels/fabric/transport.h"

namespace preheat::kernels::fabric {
namespace {

using Request = v1::BenchRequest;

class MpiFabric final : public Fabric {
 public:
  MpiFabric(const mpi::Team& team, backend::Device& device, std::uint64_t staged_bytes)
      : team_(team), device_(device) {
    if (staged_bytes == 0) return;
    outgoing_ = device.allocate_staging(staged_bytes);
    incoming_ = device.allocate_staging(staged_bytes);
  }

  void sum(const void* from, void* to, std::uint64_t count, v1::Precision precision,
           int iterations) override {
    if (precision == v1::FP64) {
      sum_as(static_cast<const double*>(from), static_cast<double*>(to), count, iterations);
    } else {
      sum_as(static_cast<const float*>(from), static_cast<float*>(to), count, iterations);
    }
  }

  void send(int peer, const void* from, std::uint64_t bytes) override {
    team_.send(peer, {static_cast<const std::byte*>(from), bytes});
  }

  void receive(int peer, void* to, std::uint64_t bytes) override {
    team_.receive(peer, {static_cast<std::byte*>(to), bytes});
  }

  void finish() override {}

  [[nodiscard]] v1::Communication describe() const override {
    auto communication = describe_mpi(team_);
    if (device_.facts().is_gpu()) communication.set_buffers(outgoing_ ? "staged" : "device");
    return communication;
  }

 private:
  template <typename Real>
  void sum_as(const Real* from, Real* to, std::uint64_t count, int iterations) {
    const auto copy = [&](void* target, const void* source) {
      device_.copy(target, source, count * sizeof(Real));
      device_.wait();
    };
    for (int done = 0; done < iterations; ++done) {
      if (!team_.uses_mpi()) {
        copy(to, from);
      } else if (!outgoing_) {
        team_.sum_vectors(from, to, count);
      } else {
        copy(outgoing_.get(), from);
        team_.sum_vectors(static_cast<const Real*>(outgoing_.get()),
                          static_cast<Real*>(incoming_.get()), count);
        copy(to, incoming_.get());
      }
    }
  }

  const mpi::Team& team_;
  backend::Device& device_;
  backend::Memory outgoing_;
  backend::Memory incoming_;
};

bool ranks_share_a_gpu(const mpi::Team& team, const backend::Device& device) {
  const auto uuids = team.gather(device.facts().gpu_uuid, mpi::Scope::node);
  return team.maximum(std::set(uuids.begin(), uuids.end()).size() < uuids.size() ? 1 : 0) > 0;
}

}  // namespace

Request::Library choose_library(const Request& request, mpi::Team& team, backend::Device& device,
                                const run::Progress& progress) {
  const bool wants_nccl = request.library() == Request::NCCL;
  if (request.backend() == v1::CPU && wants_nccl) {
    throw mpi::TeamError(Fault::unavailable, "NCCL needs a GPU for each rank, and there is none");
  }
  if (request.backend() == v1::CPU || request.library() == Request::MPI) return Request::MPI;
  if (!wants_nccl && ranks_share_a_gpu(team, device)) {
    progress("using MPI: NCCL needs a GPU for each rank");
    return Request::MPI;
  }
  try {
    team.together([&] { load_nccl(request.backend()); });
  } catch (const mpi::TeamError& error) {
    if (wants_nccl) throw;
    progress(fmt::format("using MPI: {}", error.what()));
    return Request::MPI;
  }
  return Request::NCCL;
}

bool needs_staging(const Request& request, const mpi::Team& team) {
  return request.library() == Request::MPI && request.backend() != v1::CPU && team.uses_mpi() &&
         team.maximum(team.takes_device_memory(name_of(request.backend())) ? 0 : 1) > 0;
}

std::unique_ptr<Fabric> connect(const Request& request, mpi::Team& team, backend::Device& device,
                                std::uint64_t largest_bytes) {
  if (request.library() == Request::NCCL) return connect_nccl(request.backend(), team, device);
  const auto staged_bytes = needs_staging(request, team) ? largest_bytes : 0;
  std::unique_ptr<Fabric> fabric;
  team.together([&] { fabric = std::make_unique<MpiFabric>(team, device, staged_bytes); });
  return fabric;
}

v1::Communication describe_mpi(const mpi::Team& team) {
  auto communication = parse_mpi_version(team.library_version());
  communication.set_buffers("host");
  if (team.size() == 1) return communication;
  communication.set_transport(open_mpi_transport(try_read_file("/proc/self/maps").value_or("")));
  return communication;
}

}  // namespace preheat::kernels::fabric
