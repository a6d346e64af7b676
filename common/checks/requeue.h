/// Tells the record of a job that the prolog turned away from that of its later run.
#pragma once

#include "common/messages.h"
#include "preheat/v1/job.pb.h"

namespace preheat {

[[nodiscard]] inline bool was_turned_away(const v1::Job& job) {
  return job.has_requeue() &&
         unix_seconds(job.requeue().requeued_at()) >= unix_seconds(job.started_at());
}

}  // namespace preheat
