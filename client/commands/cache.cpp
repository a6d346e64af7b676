#include "client/commands/commands.h"
#include "client/fleet/report.h"
#include "client/launch/private_daemon.h"
#include "common/table.h"
#include "common/typed.h"
#include "common/units.h"
#include "common/users.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

struct CacheArguments {
  v1::CacheOwner owner;
  v1::PruneCachesRequest prune;
  std::optional<v1::ClearToolCacheRequest> clear_tool;
  Fleet fleet;
  Printer printer;
};

std::string render_list(const v1::ListCachesResponse& list) {
  Table table({"USER", "TOOL", "ENTRIES", "SIZE", "HITS", "MISSES", "HIT RATE"});
  std::string notes;
  bool has_rows = false;
  for (const auto& cache : list.caches()) {
    const auto user = user_name(cache.uid());
    for (const auto& tool : cache.tools()) {
      const auto count = [&](std::uint64_t value) {
        return tool.has_entries() ? std::to_string(value) : "-";
      };
      const auto uses = static_cast<double>(tool.hits() + tool.misses());
      table.add(
          {user, tool.tool(), count(tool.entries()), format_bytes(tool.bytes()), count(tool.hits()),
           count(tool.misses()),
           uses > 0 ? fmt::format("{:.0f}%", 100 * static_cast<double>(tool.hits()) / uses) : "-"});
      has_rows = true;
    }
    if (cache.unpublished_entries() > 0) {
      notes += fmt::format("{}: {} to publish\n", user,
                           counted(cache.unpublished_entries(), "entry", "entries"));
    }
    if (!cache.store_problem().empty()) {
      notes +=
          fmt::format("{}: the shared store failed: {}\n", user, printable(cache.store_problem()));
    }
  }
  return (has_rows ? table.render() : "Nothing is cached.\n") + notes;
}

std::string render_sync(const v1::SyncCachesResponse& sync) {
  auto text = fmt::format("Published {}; the shared store is up to date.\n",
                          counted(sync.published_entries(), "entry", "entries"));
  if (sync.withheld_entries() == 0) return text;
  return text + fmt::format("Withheld as incomplete or damaged: {}.\n",
                            counted(sync.withheld_entries(), "entry", "entries"));
}

std::string render_prune(const v1::PruneCachesResponse& prune) {
  auto text = fmt::format("Freed {}.\n", format_bytes(prune.freed().bytes()));
  for (const auto uid : prune.busy_uids()) {
    text += fmt::format("Left {}'s caches alone: a job is using them.\n", user_name(uid));
  }
  return text;
}

template <typename Response>
std::string render_clear(const Response& clear) {
  return clear.deferred()
             ? "Cleared; the files are deleted when the running jobs have ended.\n"
             : fmt::format("Cleared, which freed {}.\n", format_bytes(clear.freed().bytes()));
}

/// The daemon keeps a time limit for each user. This one is for a daemon that has frozen.
template <typename Request, typename Response>
int ask(const CacheArguments& arguments, Request request, std::string (*render)(const Response&),
        Clock::duration working_time = 2h) {
  *request.mutable_owner() = arguments.owner;
  return ask_and_print<Response>(arguments.fleet, arguments.printer, request, working_time, render,
                                 connect_or_start_for_lone_user);
}

}  // namespace

Command cache_command() {
  const auto arguments = std::make_shared<CacheArguments>();
  auto& owner = arguments->owner;
  const Command::Option all{"--all", "", "Act on all users' caches (operators only)",
                            [&owner](auto) { owner.set_all(true); }};
  const Command::Option unused_for{
      "--unused-for", "DURATION", "Evict what has not been used for this long. Default: max_age",
      [arguments](auto text) {
        arguments->prune.set_unused_seconds(Seconds(parse_duration(with_time_unit(text))).count());
      }};
  const Command::Option tool{
      "--tool", "NAME", "Empty only this tool's cache, such as triton",
      [arguments](auto text) { arguments->clear_tool.emplace().set_tool(printable(text)); }};
  return {
      .name = "cache",
      .help = "List, publish, prune or clear JIT caches",
      .options = arguments->fleet.with_options(
          {{"--user", "USER", "Act on this user's caches (operators only)",
            [&owner](auto text) { owner.set_uid(parse_user(text)); }},
           arguments->printer.option()}),
      .subcommands = {
          {.name = "list",
           .help = "Sizes, hits and misses by tool. Operators see every user",
           .action =
               [arguments] {
                 if (!arguments->owner.has_uid()) arguments->owner.set_all(true);
                 return ask(*arguments, v1::ListCachesRequest(), render_list, 0s);
               }},
          {.name = "sync",
           .help = "Publish now, and return once everything is in the shared store",
           .options = {all},
           .action = [arguments] { return ask(*arguments, v1::SyncCachesRequest(), render_sync); }},
          {.name = "prune",
           .help = "Evict what is too old, over a limit, or for a replaced driver",
           .options = {all, unused_for},
           .action = [arguments] { return ask(*arguments, arguments->prune, render_prune); }},
          {.name = "clear",
           .help = "Empty one user's caches; with a shared store, on other nodes too",
           .options = {tool},
           .action = [arguments] {
             if (const auto& request = arguments->clear_tool)
               return ask(*arguments, *request, render_clear<v1::ClearToolCacheResponse>);
             return ask(*arguments, v1::ClearCachesRequest(),
                        render_clear<v1::ClearCachesResponse>);
           }}}};
}

}  // namespace preheat::client
