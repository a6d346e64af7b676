/// `preheat-bench trial`: a fresh process that takes one step of the start-up benchmark.
///
/// Only this process touches the directory under test, which may hang and may be a user's.
#pragma once

#include "common/channel.h"

namespace preheat::kernels {

/// Answers one TrialRequest. Call it first in main, since the process's age is a phase.
void answer_trial(Channel& parent);

}  // namespace preheat::kernels
