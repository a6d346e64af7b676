/// Reads a library's name, version and transport from what it reveals. Neither MPI nor NCCL has a
/// call that names its transport.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "preheat/v1/bench.pb.h"

namespace preheat::kernels::fabric {

/// From "Open MPI v4.1.4, package: ..." or "MPICH Version: 4.0.2".
[[nodiscard]] v1::Communication parse_mpi_version(std::string_view text);

/// "pml/ob1, btl/tcp", from /proc/self/maps: Open MPI unloads the components that it did not
/// select. Empty when they are linked in.
[[nodiscard]] std::string open_mpi_transport(std::string_view maps);

/// "2.28.9" for 22809.
[[nodiscard]] std::string nccl_version_text(int code);

/// "NET/IB/GDRDMA" and "P2P/CUMEM", from the channels in NCCL's log at the level INFO.
[[nodiscard]] std::set<std::string> nccl_transports(std::string_view log);

}  // namespace preheat::kernels::fabric
