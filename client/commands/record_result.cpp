#include "client/commands/commands.h"
#include "client/rpc/connection.h"
#include "common/run_directory.h"

namespace preheat::client {

using namespace std::chrono_literals;

Command record_result_command() {
  return {.name = "record-share", .action = [] {
            v1::RecordShareRequest request;
            if (!request.mutable_result()->ParseFromFileDescriptor(0)) {
              fail(Fault::bad_input, "the input is not a BenchResult");
            }
            try {
              std::ignore =
                  connect_to_this_node().call<v1::RecordShareResponse>(request, after(3s));
            } catch (const Error& error) {
              fail(error.fault(), "the result was not recorded on {}: {}", short_host_name(),
                   error.what());
            }
            return 0;
          }};
}

}  // namespace preheat::client
