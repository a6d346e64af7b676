#include "common/slurm/commands.h"

#include "common/error.h"
#include "common/process.h"
#include "common/text.h"

namespace preheat {

std::string ask_slurm(std::vector<std::string> arguments, Deadline deadline,
                      const std::string& after_path, const std::string& conf_file) {
  const auto name = arguments[0];
  const auto program = find_program(name, environment_variable("PATH") + ":" + after_path);
  if (!program) fail(Fault::unavailable, "{} is not on the PATH", name);
  arguments[0] = *program;
  auto environment = current_environment();
  // These are a user's default filters and formats.
  std::erase_if(environment, [&](const auto& variable) {
    return lower_case(variable.first).starts_with(name + "_") ||
           variable.first == "SLURM_TIME_FORMAT";
  });
  if (!conf_file.empty()) environment["SLURM_CONF"] = conf_file;
  return capture_output({.arguments = std::move(arguments), .environment = std::move(environment)},
                        deadline);
}

}  // namespace preheat
