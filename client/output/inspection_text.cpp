#include "client/output/inspection_text.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "common/table.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

void add_images(Table& table, const v1::InspectedFile& file) {
  std::map<v1::ImageCount::Kind, std::vector<std::string>> by_kind;
  for (const auto& images : file.images()) {
    by_kind[images.kind()].push_back(fmt::format("{} ({})", images.arch(), images.count()));
  }
  for (const auto& [kind, counts] : by_kind) {
    table.add({v1::ImageCount::Kind_Name(kind), join(counts, ", ")});
  }
}

void add_fit(Table& table, const v1::Fit& fit, const std::string& driver) {
  std::vector<std::string> counts;
  if (fit.jit_modules() > 0) {
    counts.push_back(fmt::format(
        "{} to compile from {} of {}", counted(fit.jit_modules(), "module"),
        format_bytes(fit.jit_bytes()), fit.ptx_isa().empty() ? "SPIR-V" : "PTX " + fit.ptx_isa()));
  }
  if (fit.native_modules() > 0) counts.push_back(fmt::format("{} native", fit.native_modules()));
  if (fit.modules_without_image() > 0) {
    counts.push_back(fmt::format("{} for other GPUs only", fit.modules_without_image()));
  }
  table.add({"on " + fit.arch(), v1::Fit::Verdict_Name(fit.verdict()) +
                                     (counts.empty() ? "" : ": ") + join(counts, ", ")});
  if (fit.driver_too_old()) {
    table.add({"", fmt::format("driver {} is too old for that PTX, so loading it fails", driver)});
  }
  if (!fit.reason().empty()) table.add({"", fit.reason()});
  if (!fit.flag().empty()) table.add({"", "build it with " + fit.flag()});
}

std::string render_file(const v1::InspectedFile& file, const v1::Inspection& inspection) {
  Table table;
  add_images(table, file);
  for (int index = 0; index < file.fits_size(); ++index) {
    add_fit(table, file.fits(index), inspection.targets(index).driver());
  }
  if (!file.missing_libraries().empty()) {
    const std::vector<std::string> names(file.missing_libraries().begin(),
                                         file.missing_libraries().end());
    table.add({"not found", join(names, ", ")});
  }
  return fmt::format("{}: {}\n{}", file.path(), v1::Fit::Verdict_Name(file.verdict()),
                     table.render(2));
}

std::string render_total(const v1::InspectedTarget& target) {
  return fmt::format("{}: up to {} of PTX to compile, about {} in a cache of {}; {}\n",
                     target.arch(), format_bytes(target.ptx_bytes()),
                     format_bytes(target.cache_bytes()), format_bytes(target.cache_limit_bytes()),
                     target.overflows_cache()
                         ? "that overflows it, so later starts may compile again"
                         : "preheat warm compiles it ahead");
}

}  // namespace

std::string render_inspection(const v1::Inspection& inspection) {
  std::string text;
  std::size_t plain_files = 0;
  for (const auto& file : inspection.files()) {
    if (!file.error().empty()) continue;
    const bool lacks_libraries =
        file.origin() == v1::InspectedFile::DEPENDENCY && !file.missing_libraries().empty();
    if (file.verdict() == v1::Fit::NO_GPU_CODE && file.origin() != v1::InspectedFile::NAMED &&
        !lacks_libraries) {
      ++plain_files;
    } else {
      text += render_file(file, inspection);
    }
  }
  if (plain_files > 0) {
    text += counted(plain_files, "other binary has", "other binaries have") + " no GPU code\n";
  }
  for (const auto& target : inspection.targets()) {
    if (target.ptx_bytes() > 0) text += render_total(target);
  }
  return text;
}

std::string describe_warming(const v1::WarmReport& report) {
  if (report.modules().empty()) return "nothing to compile";
  std::vector<std::string> counts;
  const auto add = [&](v1::WarmedModule::Outcome outcome, std::string_view words) {
    const auto count = std::ranges::count(report.modules(), outcome, &v1::WarmedModule::outcome);
    if (count > 0) counts.push_back(fmt::format("{} {}", count, words));
  };
  add(v1::WarmedModule::COMPILED,
      fmt::format("compiled by {}", counted(report.workers(), "worker")));
  add(v1::WarmedModule::ALREADY_CACHED, "cached already");
  add(v1::WarmedModule::OTHER_TASK, "left to other tasks");
  add(v1::WarmedModule::FAILED, "FAILED");
  return fmt::format("{} in {}: {}{}", counted(report.modules_size(), "module"),
                     format_duration(Seconds(report.seconds())), join(counts, ", "),
                     report.published() ? "; published" : "");
}

}  // namespace preheat::client
