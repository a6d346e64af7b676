#include "client/report/page.h"

#include <set>

#include "client/report/page_frame.h"
#include "client/report/sections.h"
#include "common/messages.h"

namespace preheat::client {
namespace {

std::string describe_origin(const v1::Report& report) {
  std::set<std::string> versions;
  std::size_t gpus = 0;
  for (const auto& node : report.nodes()) {
    versions.insert(node.status().version());
    gpus += node.status().gpus_size();
  }
  std::vector facts{format_zoned_time(report.made_at())};
  if (report.from_host_list()) {
    facts.push_back(fmt::format("{} of {} responded", report.nodes_size(),
                                counted(report.nodes_size() + report.unanswered_size(), "node")));
  }
  if (!versions.empty()) {
    facts.push_back(gpus == 0 ? "no GPU" : counted(gpus, "GPU"));
    facts.push_back("preheatd " + join(std::vector(versions.begin(), versions.end()), ", "));
  }
  return join(facts, " · ");
}

}  // namespace

std::string render_page(const Assessment& assessment) {
  const auto& report = assessment.report;
  PageFrame page{
      .kind = "report",
      .origin = describe_origin(report),
      .top = findings_section(assessment),
      .footer = Html("Made from what the nodes had stored; nothing was run for it. Every rate "
                     "comes from a run whose answer was verified. Results that ordinary users "
                     "recorded are left out. Times are local to where the report was made.")};
  for (const auto& node : report.nodes()) page.nodes.push_back(node.status().name());
  for (const auto& silent : report.unanswered()) page.nodes.push_back(silent.node());
  if (!report.nodes().empty()) {
    page.add("faults", "Open faults", faults_section(report));
    page.add("drains", "Drains", drains_section(report));
    page.add("jobs", "Jobs hit by errors", diagnosed_jobs_section(report));
    page.add("verdicts", "Verdicts", verdicts_section(report));
    page.add("median", "Against the median", median_section(assessment));
    page.add("sizes", "Sizes", sweeps_section(assessment));
    page.add("scaling", "Scaling", scaling_section(report));
    page.add("roofline", "Roofline", roofline_section(report));
    page.add("links", "Links", links_section(report));
    page.add("startup", "Start-up", startup_section(report));
    page.add("caches", "JIT caches", caches_section(report));
    page.add("devices", "Devices", devices_section(report));
  }
  return page.render();
}

}  // namespace preheat::client
