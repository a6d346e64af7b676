#include "kernels/fabric/nccl.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

#include "common/benchmarks/local_ranks.h"
#include "common/file.h"
#include "common/process.h"
#include "common/text.h"
#include "kernels/fabric/nccl_abi.h"
#include "kernels/fabric/transport.h"

namespace preheat::kernels::fabric {
namespace {

/// Only NCCL's log names its transports, so it is sent to a file in memory, unless the site has a
/// file for it.
class NcclLog {
 public:
  NcclLog() : site_level_(lower_case(environment_variable("NCCL_DEBUG"))) {
    if (!environment_variable("NCCL_DEBUG_FILE").empty()) return;
    file_ = Descriptor(memfd_create("nccl-log", MFD_CLOEXEC));
    if (file_.get() < 0) return;
    path_ = fmt::format("/proc/self/fd/{}", file_.get());
    setenv("NCCL_DEBUG_FILE", path_.c_str(), /*replace=*/1);
    if (site_level_ != "trace") setenv("NCCL_DEBUG", "INFO", /*replace=*/1);
  }

  [[nodiscard]] std::string text() const { return try_read_file(path_).value_or(""); }

  /// Prints the new lines that the site's NCCL_DEBUG asks for.
  void pass_on() {
    const auto all = text();
    const bool wants_all = site_level_ == "info" || site_level_ == "trace";
    for (const auto line :
         split(std::string_view(all).substr(std::min(passed_, all.size())), "\n")) {
      if (wants_all || (site_level_ == "warn" && line.find(" WARN ") != std::string_view::npos)) {
        std::fprintf(stderr, "%s\n", printable(line).c_str());
      }
    }
    passed_ = all.size();
  }

 private:
  std::string site_level_;
  Descriptor file_;
  std::string path_;
  std::size_t passed_ = 0;
};

struct NcclLibrary {
  explicit NcclLibrary(v1::Backend backend) : name(backend == v1::HIP ? "RCCL" : "NCCL") {
    const char* file = backend == v1::HIP ? "librccl.so.1" : "libnccl.so.2";
    // Never closed: it leaves threads behind.
    void* handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) {
      fail(Fault::unavailable, "cannot load {}: {}; put its directory in LD_LIBRARY_PATH", name,
           dlerror());
    }
    const auto find = [&](auto& function, const char* symbol, bool is_required = true) {
      function = reinterpret_cast<std::decay_t<decltype(function)>>(dlsym(handle, symbol));
      if (function == nullptr && is_required) {
        fail(Fault::unavailable, "{} has no {}; {} 2.7 or later is needed", file, symbol, name);
      }
    };
    find(calls.get_version, "ncclGetVersion");
    find(calls.get_unique_id, "ncclGetUniqueId");
    find(calls.comm_init_rank, "ncclCommInitRank");
    find(calls.comm_destroy, "ncclCommDestroy");
    find(calls.all_reduce, "ncclAllReduce");
    find(calls.send, "ncclSend");
    find(calls.recv, "ncclRecv");
    find(calls.get_error_string, "ncclGetErrorString");
    find(calls.get_last_error, "ncclGetLastError", /*is_required=*/false);
    for (const auto& [variable, value] : current_environment()) {
      if (!is_nccl_setting(variable)) continue;
      settings.push_back(printable(fmt::format("{}={}", variable, value), 200));
    }
    log.emplace();
  }

  void check(int status, std::string_view action) {
    if (status == nccl::success) return;
    const std::string detail = calls.get_last_error != nullptr ? calls.get_last_error(nullptr) : "";
    log->pass_on();
    fail(Fault::unavailable, "{} on {} could not {}: {}{}{}", name, mpi::host_name(), action,
         calls.get_error_string(status), detail.empty() ? "" : ": ", trim(detail));
  }

  std::string name;
  nccl::Functions calls{};
  /// From before the log changed them.
  std::vector<std::string> settings;
  std::optional<NcclLog> log;
};

/// A process has one back end.
NcclLibrary& nccl_library(v1::Backend backend) {
  static NcclLibrary library(backend);
  return library;
}

class NcclFabric final : public Fabric {
 public:
  NcclFabric(NcclLibrary& library, mpi::Team& team, backend::Device& device)
      : library_(library), team_(team), device_(device), stream_(device.native_stream()) {
    nccl::UniqueId id{};
    team.together([&] {
      if (team.rank() == 0) library.check(library.calls.get_unique_id(&id), "start");
    });
    team.broadcast(id.bytes);
    team.together([&] {
      const auto wait = team.activity().wait();
      library.check(library.calls.comm_init_rank(&communicator_, team.size(), id, team.rank()),
                    "connect the ranks");
    });
  }

  ~NcclFabric() override {
    // After an error it may wait for work that never ends, and the process is about to exit.
    if (std::uncaught_exceptions() > 0) return;
    library_.calls.comm_destroy(communicator_);
    library_.log->pass_on();
  }

  void sum(const void* from, void* to, std::uint64_t count, v1::Precision precision,
           int iterations) override {
    const int type = precision == v1::FP64 ? nccl::type_float64 : nccl::type_float32;
    const auto wait = team_.activity().wait();
    for (int done = 0; done < iterations; ++done) {
      library_.check(library_.calls.all_reduce(from, to, count, type, nccl::operation_sum,
                                               communicator_, stream_),
                     "run an all-reduce");
    }
  }

  void send(int peer, const void* from, std::uint64_t bytes) override {
    const auto wait = team_.activity().wait();
    library_.check(library_.calls.send(from, bytes, nccl::type_uint8, peer, communicator_, stream_),
                   "send");
  }

  void receive(int peer, void* to, std::uint64_t bytes) override {
    const auto wait = team_.activity().wait();
    library_.check(library_.calls.recv(to, bytes, nccl::type_uint8, peer, communicator_, stream_),
                   "receive");
  }

  void finish() override {
    const auto wait = team_.activity().wait();
    device_.wait();
  }

  [[nodiscard]] v1::Communication describe() const override {
    const auto own = nccl_transports(library_.log->text());
    std::set<std::string> all;
    for (const auto& names : team_.gather(join(std::vector(own.begin(), own.end()), "\n"))) {
      for (const auto name : split(names, "\n")) all.emplace(name);
    }
    v1::Communication communication;
    communication.set_library(library_.name);
    if (int code = 0; library_.calls.get_version(&code) == nccl::success) {
      communication.set_version(nccl_version_text(code));
    }
    communication.set_transport(join(std::vector(all.begin(), all.end()), ", "));
    communication.set_buffers("device");
    communication.mutable_settings()->Add(library_.settings.begin(), library_.settings.end());
    return communication;
  }

 private:
  NcclLibrary& library_;
  const mpi::Team& team_;
  backend::Device& device_;
  nccl::Stream stream_;
  nccl::Communicator communicator_ = nullptr;
};

}  // namespace

void load_nccl(v1::Backend backend) { nccl_library(backend); }

std::unique_ptr<Fabric> connect_nccl(v1::Backend backend, mpi::Team& team,
                                     backend::Device& device) {
  return std::make_unique<NcclFabric>(nccl_library(backend), team, device);
}

}  // namespace preheat::kernels::fabric
