/// `preheat-bench check`: measures one device for the daemon, which alone judges the figures.
#pragma once

#include "common/channel.h"

namespace preheat::kernels::check {

/// Responds to one MeasureRequest with MeasureEvents. It starts no MPI and tunes nothing.
void answer_measure_request(Channel& parent);

}  // namespace preheat::kernels::check
