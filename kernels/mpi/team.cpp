#include "kernels/mpi/team.h"

#include <dlfcn.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "common/text.h"
#include "kernels/backend/module.h"
#include "kernels/backend/threads.h"
#include "kernels/mpi/module/preheat_mpi.h"

namespace preheat::kernels::mpi {

struct Team::Connection {
  Connection(const PreheatMpi& calls, PreheatMpiHandle ranks, bool has_every_rank)
      : mpi(calls), all(ranks), node(mpi.split_by_node(all)), is_world(has_every_rank) {}

  const PreheatMpi& mpi;
  PreheatMpiHandle all;
  PreheatMpiHandle node;
  bool is_world;

  [[nodiscard]] PreheatMpiHandle of(Scope scope) const { return scope == Scope::node ? node : all; }

  template <typename Value>
  [[nodiscard]] Value combine(Value value, PreheatMpiReduction reduction) const {
    mpi.all_reduce(all, reduction, &value, &value, 1);
    return value;
  }
};

namespace {

/// MPI counts in int.
constexpr std::size_t longest_message = 1 << 30;

/// SLURM_PROCID is no sign of a launcher: a batch script has it too.
bool was_launched() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMIX_RANK") != nullptr ||
         std::getenv("PMI_RANK") != nullptr;
}

const PreheatMpi& load_mpi() {
  try {
    // Open MPI's own plug-ins look for its symbols among the global ones.
    return *static_cast<const PreheatMpi*>(
        backend::load_symbol("mpi", "preheat_mpi_1", RTLD_GLOBAL));
  } catch (const Error& error) {
    fail(Fault::unavailable,
         "cannot load MPI: {}; install Open MPI, or put its libraries on LD_LIBRARY_PATH",
         error.what());
  }
}

}  // namespace

Team::Team() = default;

Team::Team(std::unique_ptr<Connection> connection, std::shared_ptr<Activity> activity)
    : connection_(std::move(connection)), activity_(std::move(activity)) {}

Team Team::join(bool lowest_latency) {
  if (!was_launched()) return {};
  const auto& mpi = load_mpi();
  // Open MPI spins while it waits, unless it knows that ranks outnumber cores, and it cannot know
  // of a CPU quota or of other jobs. Yielding costs next to nothing on a core of one's own.
  setenv("OMPI_MCA_mpi_yield_when_idle", "1", /*replace=*/0);
  backend::require_threads(2);  // Open MPI's progress thread, and PMIx's.
  const auto world = mpi.start(lowest_latency ? 0 : 1);
  return {std::make_unique<Connection>(mpi, world, true), std::make_shared<Activity>()};
}

Team Team::split(int group) const {
  if (!uses_mpi()) return {};
  const auto wait = collective_step();
  const auto& mpi = connection_->mpi;
  return {std::make_unique<Connection>(mpi, mpi.split(connection_->all, group), false), activity_};
}

/// The teams of a split take different numbers of steps, so theirs are not counted.
Activity::Wait Team::collective_step() const {
  if (uses_mpi() && connection_->is_world) activity_->count_step();
  return activity_->wait();
}

Team::~Team() {
  if (!uses_mpi()) return;
  const auto& mpi = connection_->mpi;
  if (!connection_->is_world) {
    // While an error of this rank alone unwinds, the others will not join a collective call.
    if (std::uncaught_exceptions() > 0) return;
    mpi.release(connection_->node);
    mpi.release(connection_->all);
    return;
  }
  // The launcher kills every rank when one exits with an error, so wait for rank 0 to report.
  barrier();
  mpi.release(connection_->node);
  mpi.finish();
}

int Team::rank(Scope scope) const {
  return uses_mpi() ? connection_->mpi.rank(connection_->of(scope)) : 0;
}

int Team::size(Scope scope) const {
  return uses_mpi() ? connection_->mpi.size(connection_->of(scope)) : 1;
}

std::string Team::library_version() const {
  const std::string text = uses_mpi() ? connection_->mpi.version() : "no MPI";
  return text.substr(0, text.find('\n'));
}

void Team::note_failure(const std::exception& error) {
  const bool is_callers = exit_status_of(error) == ExitStatus::bad_input;
  failure_.emplace(is_callers ? Fault::bad_input : Fault::unavailable, printable(error.what()));
  activity_->set_failure(failure_->what());
}

void Team::agree() {
  const auto failed_ranks = sum(std::uint64_t{failure_ ? 1U : 0U});
  if (failed_ranks == 0) return;

  constexpr std::uint64_t no_fault = UINT64_MAX;
  const auto own = std::exchange(failure_, std::nullopt);
  activity_->set_failure("");
  const auto faults = gather(own ? static_cast<std::uint64_t>(own->fault()) : no_fault);
  const auto first =
      std::ranges::find_if(faults, [](auto fault) { return fault != no_fault; }) - faults.begin();
  std::string message;
  if (rank() == first) {
    const bool is_general = failed_ranks == faults.size();
    message = is_general ? own->what()
                         : fmt::format("rank {} on {}: {}", first, host_name(), own->what());
  }
  throw TeamError(static_cast<Fault>(faults[first]), gather(message)[first]);
}

void Team::abort(ExitStatus status) const {
  if (uses_mpi()) connection_->mpi.abort(static_cast<int>(status));
  std::_Exit(static_cast<int>(status));
}

void Team::exchange(std::span<const Transfer> transfers) const { start_exchange(transfers)(); }

std::function<void()> Team::start_exchange(std::span<const Transfer> transfers) const {
  if (transfers.empty()) return [] {};
  const auto& mpi = connection_->mpi;
  std::vector<PreheatMpiHandle> requests;
  const auto post = [&](auto* call, auto bytes, int peer) {
    for (std::size_t first = 0; first < bytes.size(); first += longest_message) {
      const auto count = static_cast<int>(std::min(bytes.size() - first, longest_message));
      requests.push_back(call(connection_->all, peer, &bytes[first], count));
    }
  };
  for (const auto& transfer : transfers) post(mpi.start_receive, transfer.incoming, transfer.peer);
  for (const auto& transfer : transfers) post(mpi.start_send, transfer.outgoing, transfer.peer);
  return [requests, wait = mpi.wait] { std::ranges::for_each(requests, wait); };
}

bool Team::takes_device_memory(std::string_view backend) const {
  // Extensions, which not every MPI has. Open MPI and MPICH name the one for AMD differently.
  const auto says_yes = [&](std::string_view name) {
    void* query = dlsym(RTLD_DEFAULT, fmt::format("MPIX_Query_{}_support", name).c_str());
    return query != nullptr && reinterpret_cast<int (*)()>(query)() == 1;
  };
  return uses_mpi() && (says_yes(backend) || (backend == "hip" && says_yes("rocm")));
}

void Team::send(int peer, std::span<const std::byte> bytes) const {
  const auto wait = activity_->wait();
  connection_->mpi.send(connection_->all, peer, bytes.data(), static_cast<int>(bytes.size()));
}

void Team::receive(int peer, std::span<std::byte> bytes) const {
  const auto wait = activity_->wait();
  connection_->mpi.receive(connection_->all, peer, bytes.data(), static_cast<int>(bytes.size()));
}

void Team::barrier() const {
  const auto wait = collective_step();  // For a watchdog it is progress, even in a team of one.
  if (uses_mpi()) connection_->mpi.barrier(connection_->all);
}

template <typename Real>
void Team::sum_vectors(const Real* from, Real* to, std::size_t count) const {
  constexpr auto reduction = std::is_same_v<Real, float> ? sum_float : sum_double;
  const auto wait = activity_->wait();
  for (std::size_t first = 0; first < count; first += longest_message) {
    connection_->mpi.all_reduce(connection_->all, reduction, from + first, to + first,
                                static_cast<int>(std::min(count - first, longest_message)));
  }
}

template void Team::sum_vectors(const float*, float*, std::size_t) const;
template void Team::sum_vectors(const double*, double*, std::size_t) const;

void Team::broadcast(std::span<std::byte> bytes) const {
  if (!uses_mpi()) return;
  const auto wait = collective_step();
  connection_->mpi.broadcast(connection_->all, bytes.data(), static_cast<int>(bytes.size()));
}

double Team::sum(double value) const {
  if (!uses_mpi()) return value;
  const auto wait = collective_step();
  return connection_->combine(value, sum_double);
}

std::uint64_t Team::sum(std::uint64_t value) const {
  if (!uses_mpi()) return value;
  const auto wait = collective_step();
  return connection_->combine(value, sum_uint64);
}

void Team::sum_each(std::span<std::int64_t> values) const {
  if (!uses_mpi()) return;
  const auto wait = collective_step();
  connection_->mpi.all_reduce(connection_->all, sum_int64, values.data(), values.data(),
                              static_cast<int>(values.size()));
}

double Team::maximum(double value) const {
  if (!uses_mpi()) return value;
  const auto wait = collective_step();
  return connection_->combine(value, max_double);
}

std::vector<std::uint64_t> Team::gather(std::uint64_t value, Scope scope) const {
  std::vector<std::uint64_t> values(size(scope), value);
  if (uses_mpi()) {
    const auto wait = collective_step();
    connection_->mpi.all_gather(connection_->of(scope), &value, sizeof value, values.data());
  }
  return values;
}

std::vector<std::string> Team::gather(const std::string& text, Scope scope) const {
  if (!uses_mpi()) return {text};
  std::vector<int> lengths;
  for (const auto length : gather(text.size(), scope)) lengths.push_back(static_cast<int>(length));
  std::vector<int> offsets(lengths.size());
  std::exclusive_scan(lengths.begin(), lengths.end(), offsets.begin(), 0);
  std::string all(offsets.back() + lengths.back(), '\0');
  const auto wait = collective_step();
  connection_->mpi.all_gather_uneven(connection_->of(scope), text.data(),
                                     static_cast<int>(text.size()), all.data(), lengths.data(),
                                     offsets.data());
  std::vector<std::string> texts(lengths.size());
  for (std::size_t index = 0; index < texts.size(); ++index) {
    texts[index] = all.substr(offsets[index], lengths[index]);
  }
  return texts;
}

std::string host_name() {
  if (const char* name = std::getenv("SLURMD_NODENAME")) return printable(name);
  utsname names{};
  uname(&names);
  return printable(names.nodename);
}

}  // namespace preheat::kernels::mpi
