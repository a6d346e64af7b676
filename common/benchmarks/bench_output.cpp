#include "common/benchmarks/bench_output.h"

#include "common/benchmarks/hang.h"
#include "common/error.h"
#include "common/messages.h"

namespace preheat {

void BenchOutput::take(std::string_view bytes) {
  const auto searched = unfinished_line_.size();
  unfinished_line_ += bytes;
  for (auto end = unfinished_line_.find('\n', searched); end != std::string::npos;
       end = unfinished_line_.find('\n')) {
    take_line(trim(std::string_view(unfinished_line_).substr(0, end)));
    unfinished_line_.erase(0, end + 1);
  }
  if (unfinished_line_.size() > longest_line_) unfinished_line_.clear();
}

void BenchOutput::take_line(std::string_view line) {
  v1::BenchEvent event;
  if (!line.starts_with('{') || !from_json(line, event)) {
    const bool is_rule = line.find_first_not_of("-=") == std::string_view::npos;
    if (!is_rule && other_output_.size() < 400) other_output_ += " " + printable(line, 400);
  } else if (event.has_progress()) {
    progress_(printable(event.progress()));
  } else if (event.has_rank_hosts()) {
    ranks_ = event.rank_hosts();
  } else if (event.has_stall()) {
    stalls_.push_back(event.stall());
  } else if (!outcome_ && (event.has_result() || event.has_error())) {
    outcome_ = std::move(event);
  }
}

v1::BenchResult BenchOutput::result(const std::optional<Ending>& ending) const {
  if (!stalls_.empty() && !(outcome_ && outcome_->has_result())) {
    fail(Fault::unavailable, "{}", describe_hang(ranks_, stalls_));
  }
  if (!outcome_) {
    fail(Fault::unavailable, "the benchmark {} without a result{}{}",
         ending ? ending->describe() : "closed its output", other_output_.empty() ? "" : ":",
         other_output_);
  }
  if (outcome_->has_result()) return outcome_->result();
  const auto& error = outcome_->error();
  fail(error.bad_request() ? Fault::bad_input : Fault::unavailable, "{}",
       printable(error.message()));
}

}  // namespace preheat
