#include "kernels/mpi/team.h"

#include <dlfcn.h>
#include <mpi.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "common/text.h"
#include "kernels/backend/threads.h"

namespace preheat::kernels::mpi {

/// MPI's default error handler ends the whole job, so no call's status is checked.
struct Team::Connection {
  explicit Connection(MPI_Comm ranks) : all(ranks) {
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  }

  MPI_Comm all;
  MPI_Comm node = MPI_COMM_NULL;

  [[nodiscard]] MPI_Comm of(Scope scope) const { return scope == Scope::node ? node : all; }
};

namespace {

/// MPI counts in int.
constexpr std::size_t longest_message = 1 << 30;

/// SLURM_PROCID is no sign of a launcher: a batch script has it too.
bool was_launched() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMIX_RANK") != nullptr ||
         std::getenv("PMI_RANK") != nullptr;
}

template <typename Value>
Value combine(Value value, MPI_Datatype type, MPI_Op operation, MPI_Comm ranks) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, type, operation, ranks);
  return value;
}

}  // namespace

Team::Team() = default;

Team::Team(std::unique_ptr<Connection> connection, std::shared_ptr<Activity> activity)
    : connection_(std::move(connection)), activity_(std::move(activity)) {}

Team Team::join(bool lowest_latency) {
  if (!was_launched()) return {};
  // Open MPI spins while it waits, unless it knows that ranks outnumber cores, and it cannot know
  // of a CPU quota or of other jobs. Yielding costs next to nothing on a core of one's own.
  setenv("OMPI_MCA_mpi_yield_when_idle", "1", /*replace=*/0);
  backend::require_threads(2);  // Open MPI's progress thread, and PMIx's.
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, lowest_latency ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED,
                  &provided);
  return {std::make_unique<Connection>(MPI_COMM_WORLD), std::make_shared<Activity>()};
}

Team Team::split(int group) const {
  if (!uses_mpi()) return {};
  const auto wait = collective_step();
  MPI_Comm ranks = MPI_COMM_NULL;
  MPI_Comm_split(connection_->all, group, rank(), &ranks);
  return {std::make_unique<Connection>(ranks), activity_};
}

/// The teams of a split take different numbers of steps, so theirs are not counted.
Activity::Wait Team::collective_step() const {
  if (uses_mpi() && connection_->all == MPI_COMM_WORLD) activity_->count_step();
  return activity_->wait();
}

Team::~Team() {
  if (!uses_mpi()) return;
  if (connection_->all != MPI_COMM_WORLD) {
    // While an error of this rank alone unwinds, the others will not join a collective call.
    if (std::uncaught_exceptions() > 0) return;
    MPI_Comm_free(&connection_->node);
    MPI_Comm_free(&connection_->all);
    return;
  }
  // The launcher kills every rank when one exits with an error, so wait for rank 0 to report.
  barrier();
  MPI_Comm_free(&connection_->node);
  MPI_Finalize();
}

int Team::rank(Scope scope) const {
  int rank = 0;
  if (uses_mpi()) MPI_Comm_rank(connection_->of(scope), &rank);
  return rank;
}

int Team::size(Scope scope) const {
  int size = 1;
  if (uses_mpi()) MPI_Comm_size(connection_->of(scope), &size);
  return size;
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
  if (uses_mpi()) MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status));
  std::_Exit(static_cast<int>(status));
}

void Team::exchange(std::span<const Transfer> transfers) const { start_exchange(transfers)(); }

std::function<void()> Team::start_exchange(std::span<const Transfer> transfers) const {
  std::vector<MPI_Request> requests;
  const auto post = [&](auto* call, auto bytes, int peer) {
    for (std::size_t first = 0; first < bytes.size(); first += longest_message) {
      const auto count = static_cast<int>(std::min(bytes.size() - first, longest_message));
      call(&bytes[first], count, MPI_BYTE, peer, 0, connection_->all, &requests.emplace_back());
    }
  };
  for (const auto& transfer : transfers) post(MPI_Irecv, transfer.incoming, transfer.peer);
  for (const auto& transfer : transfers) post(MPI_Isend, transfer.outgoing, transfer.peer);
  return [requests]() mutable {
    if (requests.empty()) return;
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  };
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
  MPI_Send(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer, 0, connection_->all);
}

void Team::receive(int peer, std::span<std::byte> bytes) const {
  const auto wait = activity_->wait();
  MPI_Recv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer, 0, connection_->all,
           MPI_STATUS_IGNORE);
}

void Team::barrier() const {
  const auto wait = collective_step();  // For a watchdog it is progress, even in a team of one.
  if (uses_mpi()) MPI_Barrier(connection_->all);
}

template <typename Real>
void Team::sum_vectors(const Real* from, Real* to, std::size_t count) const {
  MPI_Datatype type = std::is_same_v<Real, float> ? MPI_FLOAT : MPI_DOUBLE;
  const auto wait = activity_->wait();
  for (std::size_t first = 0; first < count; first += longest_message) {
    MPI_Allreduce(from + first, to + first,
                  static_cast<int>(std::min(count - first, longest_message)), type, MPI_SUM,
                  connection_->all);
  }
}

template void Team::sum_vectors(const float*, float*, std::size_t) const;
template void Team::sum_vectors(const double*, double*, std::size_t) const;

void Team::broadcast(std::span<std::byte> bytes) const {
  if (!uses_mpi()) return;
  const auto wait = collective_step();
  MPI_Bcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, connection_->all);
}

double Team::sum(double value) const {
  if (!uses_mpi()) return value;
  const auto wait = collective_step();
  return combine(value, MPI_DOUBLE, MPI_SUM, connection_->all);
}

std::uint64_t Team::sum(std::uint64_t value) const {
  if (!uses_mpi()) return value;
  const auto wait = collective_step();
  return combine(value, MPI_UINT64_T, MPI_SUM, connection_->all);
}

void Team::sum_each(std::span<std::int64_t> values) const {
  if (!uses_mpi()) return;
  const auto wait = collective_step();
  MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T, MPI_SUM,
                connection_->all);
}

double Team::maximum(double value) const {
  if (!uses_mpi()) return value;
  const auto wait = collective_step();
  return combine(value, MPI_DOUBLE, MPI_MAX, connection_->all);
}

std::vector<std::uint64_t> Team::gather(std::uint64_t value, Scope scope) const {
  std::vector<std::uint64_t> values(size(scope), value);
  if (uses_mpi()) {
    const auto wait = collective_step();
    MPI_Allgather(&value, 1, MPI_UINT64_T, values.data(), 1, MPI_UINT64_T, connection_->of(scope));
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
  MPI_Allgatherv(text.data(), static_cast<int>(text.size()), MPI_CHAR, all.data(), lengths.data(),
                 offsets.data(), MPI_CHAR, connection_->of(scope));
  std::vector<std::string> texts(lengths.size());
  for (std::size_t index = 0; index < texts.size(); ++index) {
    texts[index] = all.substr(offsets[index], lengths[index]);
  }
  return texts;
}

std::string library_version() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.substr(0, text.find_first_of(std::string_view("\n\0", 2)));
}

std::string host_name() {
  if (const char* name = std::getenv("SLURMD_NODENAME")) return printable(name);
  utsname names{};
  uname(&names);
  return printable(names.nodename);
}

}  // namespace preheat::kernels::mpi
