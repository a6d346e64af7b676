// The links benchmark's options, validation, text and metrics.
#include "common/benchmarks/links.h"

#include <algorithm>

#include <fmt/core.h>

#include "common/benchmarks/definition.h"
#include "common/benchmarks/node_result.h"
#include "common/benchmarks/options.h"
#include "common/benchmarks/request.h"
#include "common/benchmarks/summary.h"
#include "common/benchmarks/sweep.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat {
namespace {

constexpr int max_faults_shown = 20;
/// All links between eight nodes.
constexpr int max_links_shown = 28;

std::string bandwidth_of(const v1::LinkFigures& figures) {
  return format_rate(figures.bytes_per_second(), "B/s");
}

std::string latency_of(const v1::LinkFigures& figures) {
  return format_duration(Seconds(figures.latency_seconds()));
}

std::string figures_of_fault(const v1::LinkFault& fault) {
  return fmt::format("{} ({:.{}f}% of typical), latency {} ({:.1f} times typical)",
                     bandwidth_of(fault.figures()), 100 * fault.relative_bandwidth(),
                     fault.relative_bandwidth() < 0.1 ? 1 : 0, latency_of(fault.figures()),
                     fault.relative_latency());
}

void add_faults(Table& table, const v1::LinkSurvey& survey) {
  if (survey.faults().empty()) {
    table.add({"slow", survey.measured_links() > 1 ? "none" : "cannot tell from one link"});
  }
  for (int index = 0; index < std::min(survey.faults_size(), max_faults_shown); ++index) {
    const auto& fault = survey.faults(index);
    table.add({"slow", name_of_fault(fault) + ": " + figures_of_fault(fault)});
  }
  if (survey.faults_size() > max_faults_shown) {
    table.add(
        {"", fmt::format("and {} more; see --json", survey.faults_size() - max_faults_shown)});
  }
}

std::string render_links(const v1::LinkSurvey& survey) {
  if (survey.links().empty() || survey.links_size() > max_links_shown) return "";
  Table table({"BETWEEN", "AND", "BANDWIDTH", "LATENCY"});
  for (const auto& link : survey.links()) {
    table.add(
        {link.first(), link.second(), bandwidth_of(link.figures()), latency_of(link.figures())});
  }
  return "\n" + table.render(2);
}

std::string render_link_sizes(const v1::LinkSurvey& survey) {
  if (survey.points().empty()) return "";
  Table table({"SIZE", "TYPICAL", "SLOWEST", "BETWEEN", "AND"});
  for (const auto& point : survey.points()) {
    table.add({format_bytes(point.bytes()), format_rate(point.typical_bytes_per_second(), "B/s"),
               bandwidth_of(point.slowest().figures()), point.slowest().first(),
               point.slowest().second()});
  }
  return "\n" + table.render(2);
}

/// Keeps the slowest links that fit in half of the largest result that a daemon records.
void trim_links(v1::LinkSurvey& survey) {
  auto& links = *survey.mutable_links();
  std::stable_sort(
      links.pointer_begin(), links.pointer_end(), [](const auto* left, const auto* right) {
        return left->figures().bytes_per_second() < right->figures().bytes_per_second();
      });
  std::size_t bytes = 0;
  keep_if(links, [&](const auto& link) { return (bytes += link.ByteSizeLong()) <= 32 * kibibyte; });
}

void narrow_links(v1::BenchResult& result, const std::string& host) {
  constexpr int max_faults = 16;
  auto& survey = *result.mutable_link_survey();
  const auto is_ours = [&](const std::string& end) { return end.substr(0, end.find('/')) == host; };
  keep_if(*survey.mutable_links(),
          [&](const auto& link) { return is_ours(link.first()) || is_ours(link.second()); });
  std::vector<v1::LinkFigures> own;
  for (const auto& link : survey.links()) own.push_back(link.figures());
  auto& faults = *survey.mutable_faults();
  keep_if(faults, [&](const auto& fault) { return std::ranges::any_of(fault.ends(), is_ours); });
  if (faults.size() > max_faults) faults.erase(faults.begin() + max_faults, faults.end());
  survey.set_measured_links(own.size());
  survey.clear_typical();
  if (own.empty()) return;  // It sat out the only round.
  *survey.mutable_typical() = ranked(own, (own.size() - 1) / 2);
  result.set_throughput_bytes_per_second(survey.typical().bytes_per_second());
}

/// Whether the survey would have found the fault again.
bool has_measured(const v1::LinkSurvey& survey, const v1::LinkFault& fault) {
  if (survey.measured_links() < 2) return false;
  // A link that was too fast to be kept is not slow.
  const bool is_trimmed = static_cast<std::uint64_t>(survey.links_size()) < survey.measured_links();
  if (fault.ends_size() != 2 || is_trimmed) return true;
  return std::ranges::any_of(survey.links(), [&](const auto& link) {
    return std::minmax(link.first(), link.second()) == std::minmax(fault.ends(0), fault.ends(1));
  });
}

class LinksDefinition final : public BenchmarkDefinition {
 public:
  [[nodiscard]] std::string help() const override {
    return "Latency and bandwidth between all pairs of nodes, naming a slow node or link";
  }

  [[nodiscard]] std::vector<Command::Option> options(v1::BenchRequest& request) const override {
    const auto set_message_size = [&](std::string_view text) {
      request.set_message_bytes(parse_bytes(text));
      if (request.message_bytes() == 0) fail(Fault::bad_input, "a message cannot be empty");
    };
    return {{"--quick", "", "Only 3 rounds: enough to find a slow node, not every slow link",
             [&](auto) { request.set_rounds(3); }},
            {"--rounds", "N", "Only this many rounds of disjoint pairs",
             [&](auto text) { request.set_rounds(parse_positive(text)); }},
            {"--message-size", "SIZE", "Default: 4M, and 64M between GPUs", set_message_size},
            sizes_option(request, "A range of sizes that double. Links are judged at the last"),
            {"--gpus", "", "From GPU to GPU with a rank for each, which tests every rail",
             [&](auto) { request.set_between_gpus(true); }},
            library_option(request),
            timeout_option(request),
            samples_option(request, "Timed messages in each direction. Default: 10")};
  }

  [[nodiscard]] RankCount ranks() const override { return RankCount::two_or_more; }

  [[nodiscard]] bool uses_device() const override { return false; }

  [[nodiscard]] bool wants_gpus(const v1::BenchRequest& request) const override {
    return request.between_gpus();
  }

  void validate(const v1::BenchRequest& request) const override {
    require_at_most("message_bytes", request.message_bytes(), 1 << 30);
    if (request.message_bytes() % 8 != 0) {
      fail(Fault::bad_input, "message_bytes: {} is not a multiple of 8", request.message_bytes());
    }
    validate_sweep(request, 8, gibibyte);
    if (const auto sizes = sizes_of(request);
        !sizes.empty() && request.message_bytes() > 0 && request.message_bytes() != sizes.back()) {
      fail(Fault::bad_input, "give either a message size or a range of sizes");
    }
    if (request.library() == v1::BenchRequest::NCCL && !request.between_gpus()) {
      fail(Fault::bad_input, "library: nccl goes from GPU to GPU; add --gpus");
    }
    auto rest = without_sweep(request);
    rest.clear_between_gpus();
    rest.clear_benchmark();
    rest.clear_samples();
    rest.clear_message_bytes();
    rest.clear_rounds();
    if ((rest.backend() == v1::CPU) != request.between_gpus()) rest.clear_backend();
    if (rest.ByteSizeLong() > 0) {
      fail(Fault::bad_input,
           "links takes only samples, message_bytes and rounds, and sizes, library, "
           "timeout_seconds and between_gpus");
    }
  }

  void refuse_own_fields(const v1::BenchRequest& other) const override {
    if (other.message_bytes() > 0 || other.rounds() > 0) {
      fail(Fault::bad_input, "only links takes message_bytes and rounds");
    }
    if (other.between_gpus()) fail(Fault::bad_input, "only links takes between_gpus");
  }

  void fill_defaults(v1::BenchRequest& request) const override {
    if (request.smallest_bytes() > 0) request.set_message_bytes(sizes_of(request).back());
    if (request.message_bytes() == 0) {
      request.set_message_bytes((request.between_gpus() ? 64 : 4) * mebibyte);
    }
    if (request.samples() == 0) request.set_samples(10);
  }

  [[nodiscard]] std::string describe_problem(const v1::BenchRequest& request) const override {
    std::vector<std::string> size;
    if (request.smallest_bytes() > 0) {
      size.push_back(describe_sizes(request) + " messages");
    } else if (request.message_bytes() > 0) {
      size.push_back(format_bytes(request.message_bytes()) + " messages");
    }
    if (request.rounds() > 0) size.push_back(counted(request.rounds(), "round"));
    return describe_size(request, size) + (request.between_gpus() ? ", GPU to GPU" : "");
  }

  [[nodiscard]] std::string summarize(const v1::BenchResult& result) const override {
    const auto& survey = result.link_survey();
    Table table;
    add_communication(table, result);
    table.add({"answer", result.verified() ? "verified" : "WRONG: " + result.failure()});
    if (result.verified()) {
      table.add({"typical", fmt::format("{}, {} latency, of {}", bandwidth_of(survey.typical()),
                                        latency_of(survey.typical()),
                                        counted(survey.measured_links(), "link"))});
      add_faults(table, survey);
    }
    return fmt::format("links: {}, {}\n{}{}{}", describe_problem(result.request()),
                       counted(result.ranks(), "rank"), table.render(2), render_link_sizes(survey),
                       render_links(survey));
  }

  [[nodiscard]] std::string series_suffix(const v1::BenchRequest& request) const override {
    return request.between_gpus() ? "_gpus" : "";
  }

  [[nodiscard]] std::vector<BenchFinding> findings(const v1::BenchResult& result) const override {
    std::vector<BenchFinding> found;
    for (const auto& fault : result.link_survey().faults()) {
      found.push_back({fault.ends_size() == 1 ? "slow network" : "slow link", name_of_fault(fault),
                       figures_of_fault(fault), fault.relative_bandwidth()});
    }
    return found;
  }

  [[nodiscard]] double problem_bytes(const v1::BenchRequest& request) const override {
    return static_cast<double>(request.message_bytes());
  }

  void clear_size(v1::BenchRequest& request) const override {
    request.clear_message_bytes();
    request.clear_smallest_bytes();
    request.clear_largest_bytes();
  }

  [[nodiscard]] bool covers(const v1::BenchResult& newer,
                            const v1::BenchResult& older) const override {
    // Two nodes have no typical link to be judged by, and one node has no network.
    if (newer.share().nodes() < std::min(older.share().nodes(), 3U) && older.share().nodes() > 1) {
      return false;
    }
    return std::ranges::all_of(older.link_survey().faults(), [&](const auto& fault) {
      return has_measured(newer.link_survey(), fault);
    });
  }

  [[nodiscard]] RunRate run_rate(const v1::BenchResult& result) const override {
    return {.value = result.link_survey().typical().bytes_per_second(), .adds_up = false};
  }

  void narrow_to_node(v1::BenchResult& result, const std::string& host) const override {
    if (!result.has_link_survey()) return;
    if (result.share().nodes() > 1) narrow_links(result, host);
    trim_links(*result.mutable_link_survey());
  }

  void export_series(const v1::BenchResult& result, const GaugeLabels& labels,
                     const AddGauge& gauge) const override {
    const auto& survey = result.link_survey();
    if (!survey.has_typical()) return;
    gauge("preheat_bench_link_latency_seconds", "The median latency of the node's links.",
          survey.typical().latency_seconds(), labels);
    gauge("preheat_bench_link_faults", "Slow links of the node; 1 when all are slow.",
          survey.faults_size(), labels);
  }
};

}  // namespace

const BenchmarkDefinition& links_definition() {
  static const LinksDefinition definition;
  return definition;
}

v1::LinkFigures ranked(std::vector<v1::LinkFigures> links, std::size_t place) {
  const auto nth = links.begin() + static_cast<std::ptrdiff_t>(place);
  v1::LinkFigures figures;
  std::ranges::nth_element(links, nth, std::greater(), &v1::LinkFigures::bytes_per_second);
  figures.set_bytes_per_second(nth->bytes_per_second());
  std::ranges::nth_element(links, nth, std::less(), &v1::LinkFigures::latency_seconds);
  figures.set_latency_seconds(nth->latency_seconds());
  return figures;
}

std::string name_of_fault(const v1::LinkFault& fault) {
  const std::vector<std::string> ends(fault.ends().begin(), fault.ends().end());
  if (ends.size() != 1) return "link " + join(ends, " - ");
  return (ends[0].find('/') == std::string::npos ? "node " : "rail ") + ends[0];
}

}  // namespace preheat
