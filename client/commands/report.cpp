#include "client/commands/commands.h"
#include "client/fleet/folding.h"
#include "client/report/gather.h"
#include "client/report/output_file.h"
#include "client/report/page.h"

namespace preheat::client {
namespace {

struct ReportArguments {
  fs::path output;
  Fleet fleet;
  Printer printer;
};

int make_report(const ReportArguments& arguments) {
  const bool wants_page = !arguments.output.empty();
  if (!wants_page && !arguments.printer.wants_json()) {
    fail(Fault::bad_input, "--output is required, unless you give --json; see --help");
  }
  if (wants_page) require_writable(arguments.output);
  const auto report = gather_report(arguments.fleet);
  const Assessment assessment(report);
  if (wants_page) write_output(arguments.output, render_page(assessment));
  arguments.printer.print(report, [&](const auto&) {
    return render_unanswered({report.unanswered().begin(), report.unanswered().end()}) +
           fmt::format("{}\nWrote {}\n", sum_up(report, assessment.concerns),
                       printable(arguments.output.string()));
  });
  return static_cast<int>(exit_status_of(report, assessment.concerns));
}

}  // namespace

Command report_command() {
  const auto arguments = std::make_shared<ReportArguments>();
  const auto output =
      output_file_option("-o,--output", "FILE.html", "The HTML file to write. Optional with --json",
                         arguments->output);
  return {.name = "report",
          .help = "Write the stored verdicts and results as one HTML page",
          .options = arguments->fleet.with_options({output, arguments->printer.option()}),
          .action = [arguments] { return make_report(*arguments); }};
}

}  // namespace preheat::client
