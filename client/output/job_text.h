/// A job's cache hits, misses and start delay, as text.
#pragma once

#include <string>
#include <vector>

#include "preheat/v1/job.pb.h"

namespace preheat::client {

/// The same lines end `preheat run` and make up `preheat job`.
[[nodiscard]] std::vector<std::string> describe_job(const v1::Job& job);

/// Those lines, under a heading that says whose job it was, and when.
[[nodiscard]] std::string render_job(const v1::Job& job);

}  // namespace preheat::client
