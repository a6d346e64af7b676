#include "client/output/inspection_text.h"

#include <algorithm>
#include <climits>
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

std::string render_bytecode(const v1::Bytecode& bytecode) {
  const auto sources = counted(bytecode.sources(), "Python source");
  if (bytecode.missing() == 0)
    return fmt::format("{}: {}, all with bytecode\n", bytecode.path(), sources);
  return fmt::format("{}: no bytecode for {} of {} ({}); preheat warm --bytecode compiles them\n",
                     bytecode.path(), bytecode.missing(), sources,
                     format_bytes(bytecode.missing_source_bytes()));
}

/// The named files, and then the others from the worst verdict to the best.
std::vector<const v1::InspectedFile*> most_urgent_first(const v1::Inspection& inspection) {
  std::vector<const v1::InspectedFile*> files;
  for (const auto& file : inspection.files()) files.push_back(&file);
  std::ranges::stable_sort(files, std::greater(), [](const v1::InspectedFile* file) {
    return file->origin() == v1::InspectedFile::NAMED ? INT_MAX : int{file->verdict()};
  });
  return files;
}

}  // namespace

std::string render_inspection(const v1::Inspection& inspection) {
  std::string text;
  std::size_t plain_files = 0;
  for (const auto* next : most_urgent_first(inspection)) {
    const auto& file = *next;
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
  for (const auto& bytecode : inspection.bytecode()) text += render_bytecode(bytecode);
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

std::string render_bytecode_warming(const v1::WarmReport& report) {
  std::string text;
  for (const auto& done : report.bytecode()) {
    const auto& before = done.before();
    text += fmt::format("{}: {}", before.path(), counted(before.sources(), "Python source"));
    const auto add = [&](std::uint64_t count, std::string_view words) {
      if (count > 0) text += fmt::format(", {} {}", count, words);
    };
    add(before.sources() - before.missing(), "had bytecode");
    add(done.compiled_in_place(), "compiled in place");
    add(done.compiled_into_cache(), "compiled into the python cache");
    add(done.already_cached(), "cached already");
    add(done.skipped_tests(), "skipped as tests");
    add(done.invalid(), "not valid Python");
    text += '\n';
  }
  text += fmt::format("took {}{}\n", format_seconds(report.seconds()),
                      report.published() ? "; published" : "");
  if (!report.cache_directory().empty()) {
    text += "jobs get the cache with PREHEAT_WITH=python, or preheat run --with python\n";
  }
  return text;
}

}  // namespace preheat::client
