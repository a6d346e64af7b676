#include "client/report/page.h"

#include <ctime>
#include <set>

#include "client/report/sections.h"
#include "client/report/style_sheet.h"
#include "common/host_list.h"
#include "common/messages.h"

namespace preheat::client {
namespace {

/// "UTC+02:00". A vendor reads the page in another time zone.
std::string zone_at(const google::protobuf::Timestamp& moment) {
  const std::time_t seconds = moment.seconds();
  std::tm parts{};
  if (localtime_r(&seconds, &parts) == nullptr || parts.tm_gmtoff == 0) return "UTC";
  const auto minutes = std::abs(parts.tm_gmtoff) / 60;
  return fmt::format("UTC{}{:02}:{:02}", parts.tm_gmtoff < 0 ? '-' : '+', minutes / 60,
                     minutes % 60);
}

std::string scope_of(const v1::Report& report) {
  std::vector<std::string> names;
  for (const auto& node : report.nodes()) names.push_back(node.status().name());
  for (const auto& silent : report.unanswered()) names.push_back(silent.node());
  const auto folded = fold_hosts(names);
  return folded.size() <= 60 || names.size() == 1 ? folded : counted(names.size(), "node");
}

std::string describe_origin(const v1::Report& report) {
  std::set<std::string> versions;
  std::size_t gpus = 0;
  for (const auto& node : report.nodes()) {
    versions.insert(node.status().version());
    gpus += node.status().gpus_size();
  }
  std::vector facts{format_time(report.made_at()) + " " + zone_at(report.made_at())};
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
  Html contents;
  Html sections;
  const auto add = [&](const char* anchor, const char* title, const Html& section) {
    if (section.empty()) return;
    contents.add("<a href='#{}'>{}</a>", anchor, title);
    sections.add("<section id={}><h2>{}</h2>\n{}</section>\n", anchor, title, section);
  };
  if (!report.nodes().empty()) {
    add("faults", "Open faults", faults_section(report));
    add("drains", "Drains", drains_section(report));
    add("jobs", "Jobs hit by errors", diagnosed_jobs_section(report));
    add("verdicts", "Verdicts", verdicts_section(report));
    add("median", "Against the median", median_section(assessment));
    add("sizes", "Sizes", sweeps_section(assessment));
    add("scaling", "Scaling", scaling_section(report));
    add("roofline", "Roofline", roofline_section(report));
    add("links", "Links", links_section(report));
    add("startup", "Start-up", startup_section(report));
    add("caches", "JIT caches", caches_section(report));
    add("devices", "Devices", devices_section(report));
  }
  const auto scope = scope_of(report);
  const Html head(
      "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
      "<meta http-equiv=Content-Security-Policy "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
      "<title>preheat report: {}</title>\n",
      scope);
  const Html body(
      "<body><header><h1><span>preheat report</span> {}</h1><p>{}</p><nav>{}</nav></header>\n"
      "<main><section id=findings>{}</section>\n{}</main>\n"
      "<footer>Made from what the nodes had stored; nothing was run for it. Every rate comes from "
      "a "
      "run whose answer was verified. Results that ordinary users recorded are left out. Times "
      "are "
      "local to where the report was made.</footer></body></html>\n",
      scope, describe_origin(report), contents, findings_section(assessment), sections);
  return fmt::format("{}<style>{}</style></head>\n{}", head.markup(), style_sheet, body.markup());
}

}  // namespace preheat::client
