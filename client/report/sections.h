/// The sections of a report's page, and the pieces that they have in common.
#pragma once

#include <functional>

#include "client/report/html.h"
#include "client/report/page.h"

namespace preheat::client {

[[nodiscard]] Html findings_section(const Assessment& assessment);
[[nodiscard]] Html faults_section(const v1::Report& report);
[[nodiscard]] Html drains_section(const v1::Report& report);
[[nodiscard]] Html diagnosed_jobs_section(const v1::Report& report);
[[nodiscard]] Html verdicts_section(const v1::Report& report);
[[nodiscard]] Html median_section(const Assessment& assessment);
[[nodiscard]] Html sweeps_section(const Assessment& assessment);
[[nodiscard]] Html scaling_section(const v1::Report& report);
[[nodiscard]] Html roofline_section(const v1::Report& report);
[[nodiscard]] Html links_section(const v1::Report& report);
[[nodiscard]] Html startup_section(const v1::Report& report);
[[nodiscard]] Html caches_section(const v1::Report& report);
[[nodiscard]] Html devices_section(const v1::Report& report);

/// The names of the nodes that lack something. One that could not be read in full may have it.
[[nodiscard]] std::vector<std::string> nodes_without(
    const v1::Report& report, const std::function<bool(const v1::Report::Node&)>& has);
/// Those with no verified result that `is_wanted`.
[[nodiscard]] std::vector<std::string> nodes_without_result(
    const v1::Report& report, const std::function<bool(const v1::BenchResult&)>& is_wanted);

/// `command`, pointed at these nodes unless the report is on the caller's own.
[[nodiscard]] Html command_for(const v1::Report& report, std::string_view command,
                               std::vector<std::string> nodes);

/// "No roofline on n[1-4]. `remedy`", or nothing when there are no such nodes.
[[nodiscard]] Html absent(const v1::Report& report, std::string_view what,
                          const std::vector<std::string>& nodes, const Html& remedy);
/// The same, where the remedy is to run `command` on them.
[[nodiscard]] Html absent(const v1::Report& report, std::string_view what,
                          const std::vector<std::string>& nodes, std::string_view command);

/// Says how many were left out to keep the page small, if any were.
[[nodiscard]] Html left_out(std::size_t count, std::size_t limit, std::string_view one,
                            std::string_view many = {});

/// A table, or nothing when it has no rows.
[[nodiscard]] Html table(std::initializer_list<std::string_view> headings, const Html& rows);

/// A host list, and how many it names unless that is plain to see.
[[nodiscard]] Html host_list(const std::vector<std::string>& nodes);

[[nodiscard]] Html badge(std::string_view style, std::string_view label);
[[nodiscard]] Html outcome_badge(v1::Outcome outcome);

/// With its unit, or "not measured".
[[nodiscard]] std::string rate_text(double rate, std::string_view unit);
[[nodiscard]] std::string seconds_text(double seconds);

}  // namespace preheat::client
