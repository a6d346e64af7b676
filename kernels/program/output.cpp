#include "kernels/program/output.h"

#include <unistd.h>

#include "common/benchmarks/summary.h"
#include "common/file.h"
#include "common/messages.h"

namespace preheat::kernels::program {

void Output::print(int descriptor, const std::string& text) const {
  if (prints_) write_all(descriptor, text, "the output");
}

void Output::print(const v1::BenchEvent& event) const {
  print(STDOUT_FILENO, to_json(event, JsonLayout::one_line));
}

void Output::progress(const std::string& line) const {
  if (format_ == Format::events) {
    v1::BenchEvent event;
    event.set_progress(printable(line));
    print(event);
  } else if (isatty(STDERR_FILENO) != 0) {
    print(STDERR_FILENO, printable(line) + '\n');
  }
}

void Output::announce(const v1::BenchEvent& event) const {
  const Output own(format_, /*prints=*/true);
  if (format_ == Format::events) {
    own.print(event);
  } else if (event.has_error()) {
    own.print(STDERR_FILENO, fmt::format("preheat-bench: {}\n", event.error().message()));
  }
}

ExitStatus Output::result(const v1::BenchResult& result) const {
  if (format_ == Format::events) {
    v1::BenchEvent event;
    *event.mutable_result() = result;
    print(event);
    return ExitStatus::good;
  }
  print(STDOUT_FILENO, format_ == Format::json ? to_json(result) : summarize(result));
  return result.verified() ? ExitStatus::good : ExitStatus::finding;
}

ExitStatus Output::error(const std::exception& error) const {
  const auto status = exit_status_of(error);
  if (format_ == Format::events) {
    v1::BenchEvent event;
    event.mutable_error()->set_bad_request(status == ExitStatus::bad_input);
    event.mutable_error()->set_message(printable(error.what()));
    print(event);
    return ExitStatus::good;
  }
  print(STDERR_FILENO, fmt::format("preheat-bench: {}\n", printable(error.what())));
  return status;
}

}  // namespace preheat::kernels::program
