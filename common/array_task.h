/// How Slurm names a task of a job array: "123_4".
#pragma once

#include <cstdint>
#include <string>

#include "common/text.h"

namespace preheat {

[[nodiscard]] inline bool is_array_task(std::string_view text) {
  const auto mark = text.find('_');
  return mark != std::string_view::npos && text.size() <= 21 &&
         parse_number<std::uint32_t>(text.substr(0, mark)) &&
         parse_number<std::uint32_t>(text.substr(mark + 1));
}

/// A job's id as squeue shows it.
template <typename Job>
[[nodiscard]] const std::string& shown_id(const Job& job) {
  return job.array_task().empty() ? job.id() : job.array_task();
}

}  // namespace preheat
