#include "daemon/base/children.h"

#include "common/benchmarks/local_ranks.h"
#include "common/channel.h"
#include "common/error.h"
#include "common/installation.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::daemon {
namespace {

/// A look-up that cannot be killed leaves a process behind each time.
constexpr std::uint64_t max_unkillable_children = 256;

internal::ProbeResponse ask_name_service(const internal::ProbeRequest& request,
                                         Clock::duration time_limit) {
  if (abandoned_children().still_stuck >= max_unkillable_children) {
    fail(Fault::unavailable, "too many of preheatd's children are stuck in the kernel");
  }
  const auto deadline = after(time_limit);
  try {
    return probe(request, time_limit);
  } catch (const Error&) {
    if (Clock::now() < deadline) throw;
    fail(Fault::unavailable, "the look-up timed out after {}", format_duration(time_limit));
  }
}

}  // namespace

Environment child_environment() { return inherited_environment(current_environment()); }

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

internal::AccountIds probe_account(const std::string& user, Clock::duration time_limit) {
  internal::ProbeRequest request;
  request.set_user(user);
  return ask_name_service(request, time_limit).account();
}

std::optional<gid_t> probe_group(const std::string& name, Clock::duration time_limit) {
  internal::ProbeRequest request;
  request.set_group_name(name);
  const auto groups = ask_name_service(request, time_limit).groups();
  return groups.gids().empty() ? std::nullopt : std::optional(groups.gids(0));
}

}  // namespace preheat::daemon
