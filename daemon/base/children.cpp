#include "daemon/base/children.h"

#include "common/benchmarks/local_ranks.h"
#include "common/channel.h"
#include "common/error.h"
#include "common/installation.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::daemon {

Environment child_environment() { return handed_down(current_environment()); }

Launch helper_launch(const std::string& role) {
  Launch launch{.arguments = {sibling_program("preheat-helper"), role},
                .environment = child_environment()};
  launch.environment["HWLOC_PLUGINS_PATH"] = "";  // Its plug-ins load GPU runtimes.
  return launch;
}

internal::ProbeResponse probe(const internal::ProbeRequest& request, Clock::duration time_limit) {
  ChildChannel helper(helper_launch("probe"), mebibyte);
  internal::ProbeResponse response;
  helper.call(request, response, after(time_limit));
  if (response.has_error()) fail(Fault::unavailable, "{}", printable(response.error()));
  return response;
}

}  // namespace preheat::daemon
