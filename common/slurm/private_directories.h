/// The directories that job_container/tmpfs and namespace/* replace with empty ones in each job.
#pragma once

#include <string>

#include "common/slurm/conf.h"
#include "preheat/internal/slurm_setup.pb.h"

namespace preheat {

/// From slurm.conf and the plugin's file beside it. A path that is a symbolic link is listed with
/// its target, which is what Slurm mounts over. Throws like parse_slurm_conf.
[[nodiscard]] internal::PrivateDirectories read_private_directories(const fs::path& slurm_conf,
                                                                    const std::string& node,
                                                                    const ReadFiles& read);

/// "job_container/tmpfs gives each job its own /tmp" for a path in there, or else nothing. Links
/// are not followed.
[[nodiscard]] std::string why_hidden_from_jobs(const internal::PrivateDirectories& directories,
                                               const fs::path& path);

}  // namespace preheat
