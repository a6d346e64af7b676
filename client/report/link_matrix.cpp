#include "client/report/link_matrix.h"

#include <unordered_map>

#include "common/messages.h"

namespace preheat::client {
namespace {

const v1::BenchResult* links_result_of(const v1::Report::Node& node, bool across_nodes) {
  for (const auto* result : fullest_results(node)) {
    if (result->request().benchmark() == v1::LINKS && !result->request().between_gpus() &&
        spans_nodes(*result) == across_nodes) {
      return result->verified() && result->link_survey().has_typical() ? result : nullptr;
    }
  }
  return nullptr;
}

class Builder {
 public:
  explicit Builder(LinkMatrix& matrix) : matrix_(matrix) {}

  /// `host` is what the ranks called it, which need not be its name in the host list.
  void add_row(const std::string& name, const std::string& host) {
    places_.emplace(host, matrix_.rows++);
    matrix_.names.push_back(name);
  }

  void add_links(const v1::LinkSurvey& survey) {
    for (const auto& link : survey.links()) set(link.first(), link.second(), link.figures(), false);
    for (const auto& fault : survey.faults()) {
      if (fault.ends().empty()) continue;
      set(fault.ends(0), *fault.ends().rbegin(), fault.figures(), true);
    }
  }

  void set(LinkMatrix::Place place, const v1::LinkFigures& figures, bool is_slow) {
    if (place.first >= matrix_.rows || !is_measured(figures.bytes_per_second())) return;
    auto& cell = matrix_.cells[place];
    // A node's result lists only its worst faults, so the other end may have the link without its
    // fault.
    if (!cell.is_slow) cell = {figures.bytes_per_second(), figures.latency_seconds(), is_slow};
  }

 private:
  void set(const std::string& first, const std::string& second, const v1::LinkFigures& figures,
           bool is_slow) {
    const auto one = index_of(first);
    const auto other = index_of(second);
    set({one, other}, figures, is_slow);
    set({other, one}, figures, is_slow);
  }

  std::size_t index_of(const std::string& host) {
    const auto [place, is_new] = places_.try_emplace(host, matrix_.names.size());
    if (is_new) matrix_.names.push_back(host);
    return place->second;
  }

  LinkMatrix& matrix_;
  std::unordered_map<std::string, std::size_t> places_;
};

std::uint64_t commonest_message_size(const v1::Report& report) {
  std::map<std::uint64_t, int> counts{{0, 0}};
  for (const auto& node : report.nodes()) {
    if (const auto* result = links_result_of(node, true))
      ++counts[result->request().message_bytes()];
  }
  return std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
}

}  // namespace

LinkMatrix matrix_between_nodes(const v1::Report& report) {
  LinkMatrix matrix{.message_bytes = commonest_message_size(report)};
  Builder builder(matrix);
  std::multimap<double, const v1::BenchResult*> oldest_first;
  std::vector<double> bandwidths;
  std::vector<double> latencies;
  for (const auto& node : report.nodes()) {
    const auto* result = links_result_of(node, true);
    const auto& name = node.status().name();
    if (result == nullptr) continue;
    if (result->request().message_bytes() != matrix.message_bytes) {
      matrix.other_message_size.push_back(name);
      continue;
    }
    const auto& survey = result->link_survey();
    builder.add_row(name, result->rank_reports().empty() ? name : result->rank_reports(0).host());
    builder.set({matrix.rows - 1, matrix.rows - 1}, survey.typical(), false);
    oldest_first.emplace(unix_seconds(result->finished_at()), result);
    if (!is_measured(survey.typical().bytes_per_second())) continue;
    bandwidths.push_back(survey.typical().bytes_per_second());
    if (is_measured(survey.typical().latency_seconds())) {
      latencies.push_back(survey.typical().latency_seconds());
    }
  }
  for (const auto& [finished, result] : oldest_first) builder.add_links(result->link_survey());
  if (!oldest_first.empty()) matrix.oldest = oldest_first.begin()->second->finished_at();
  matrix.typical_bytes_per_second = median_of(bandwidths);
  matrix.typical_latency_seconds = median_of(latencies);
  return matrix;
}

LinkMatrix matrix_within(const v1::Report::Node& node) {
  const auto* result = links_result_of(node, false);
  if (result == nullptr) return {};
  const auto& survey = result->link_survey();
  LinkMatrix matrix{.typical_bytes_per_second = survey.typical().bytes_per_second(),
                    .typical_latency_seconds = survey.typical().latency_seconds(),
                    .message_bytes = result->request().message_bytes(),
                    .oldest = result->finished_at()};
  Builder builder(matrix);
  for (const auto& rank : result->rank_reports()) {
    const auto name = "rank " + std::to_string(rank.rank());
    builder.add_row(name, name);
  }
  builder.add_links(survey);
  return matrix;
}

std::map<LinkMatrix::Place, LinkMatrix::Cell> worst_in_blocks(const LinkMatrix& matrix,
                                                              std::size_t side) {
  const auto worth = [](const auto& cell) {
    return std::pair(!cell.is_slow, cell.bytes_per_second);
  };
  std::map<LinkMatrix::Place, LinkMatrix::Cell> blocks;
  for (const auto& [place, cell] : matrix.cells) {
    auto& worst = blocks.try_emplace({place.first / side, place.second / side}, cell).first->second;
    if (worth(cell) < worth(worst)) worst = cell;
  }
  return blocks;
}

}  // namespace preheat::client
