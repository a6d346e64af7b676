/// The outcome of an acceptance run as one HTML page, for the site's records and the vendor.
#pragma once

#include "client/accept/plan.h"

namespace preheat::client {

[[nodiscard]] std::string render_acceptance_page(const Acceptance& acceptance);

}  // namespace preheat::client
