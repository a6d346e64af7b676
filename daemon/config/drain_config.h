/// Reads the settings under [drain].
#pragma once

#include "common/toml/document.h"
#include "preheat/v1/slurm.pb.h"

namespace preheat::daemon {

void read_drain(const Setting& table, v1::DrainPolicy& policy);

}  // namespace preheat::daemon
