#include "daemon/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "common/text.h"

namespace preheat::daemon {

void write_log(Severity severity, std::string_view message) {
  static spdlog::logger logger = [] {
    spdlog::logger made("preheatd", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%d %T.%e %l: %v");
    return made;
  }();
  logger.log(severity == Severity::info ? spdlog::level::info : spdlog::level::warn,
             printable(message));
}

}  // namespace preheat::daemon
