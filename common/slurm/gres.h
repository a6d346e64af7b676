/// Parses what Slurm prints about a node's GPUs.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/file.h"
#include "preheat/internal/slurm_setup.pb.h"

namespace preheat {

/// From the log of `slurmd -G`, in which a GPU's index is its place. The "Index=" there is only the
/// number in the file's name. Throws Fault::bad_input for a line that it does not understand.
[[nodiscard]] internal::GresOrder parse_gres_order(std::string_view log);

/// gres.conf may name a GPU by a link, or by its /dev/dri/cardN. Replaces those by the file that
/// the inventory knows it by.
void resolve_device_files(internal::GresOrder& order, const fs::path& sysfs);

/// The indices in sinfo's GresUsed, such as "gpu:h100:2(IDX:0,3),shard:0". Shards and MPS count as
/// their GPU. Nothing when some are in use and the text does not say which.
[[nodiscard]] std::optional<std::vector<std::string>> parse_gres_used(std::string_view text);

/// What `scontrol --details show job` gives the job on this node, in the syntax of GresUsed.
/// Nothing when it has no line for the node.
[[nodiscard]] std::optional<std::string> parse_job_gres(std::string_view text,
                                                        std::string_view node);

}  // namespace preheat
