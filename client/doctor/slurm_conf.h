/// The settings that affect preheat, in slurm.conf and in what `scontrol show config` prints.
#pragma once

#include <optional>
#include <string>

#include "common/slurm/conf.h"
#include "preheat/internal/doctor.pb.h"

namespace preheat::client::doctor {

[[nodiscard]] SlurmConf parse_shown_config(std::string_view text);

[[nodiscard]] internal::SlurmOptions options_of(const SlurmConf& conf);

/// The GPUs in the GRES of the node with this name or host name, if there is one.
[[nodiscard]] std::optional<unsigned> gres_gpus_of(const SlurmConf& conf, std::string_view host);

}  // namespace preheat::client::doctor
