#include "client/binaries/warm/compiler_pool.h"

#include <poll.h>

#include <list>
#include <map>

#include "common/channel.h"
#include "common/error.h"
#include "common/installation.h"
#include "common/text.h"
#include "preheat/internal/compiler.pb.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;
using Result = Attempt::Result;
using Finished = std::function<void(std::size_t, const Attempt&)>;

/// One process, and the modules that it is working on.
class Compiler {
 public:
  Compiler(const PoolSettings& settings, const Finished& finished)
      : settings_(settings),
        finished_(finished),
        child_({.arguments = {sibling_program("preheat-bench"), "compile"},
                .environment = settings.environment},
               mebibyte) {}

  [[nodiscard]] std::size_t busy() const { return deadlines_.size(); }
  [[nodiscard]] bool is_alive() const { return is_alive_; }
  [[nodiscard]] int descriptor() { return child_.channel().descriptor(); }

  void start(std::size_t index, const WorkItem& item) {
    internal::CompileRequest request;
    request.set_id(static_cast<std::uint32_t>(index));
    request.set_capability(item.capability);
    try {
      request.set_fat_binary(item.read_fat_binary());
    } catch (const Error& error) {
      return finished_(index, {Result::refused, error.what()});
    }
    deadlines_[index] = after(settings_.module_time_limit);
    try {
      child_.channel().send(request, after(60s));
    } catch (const Error&) {
      give_up(describe_death());
    }
  }

  /// Handles the responses that have arrived, and enforces the deadlines.
  void poll_responses() {
    while (is_alive_ && wait_until_ready(descriptor(), POLLIN, Clock::now())) handle_response();
    const auto overdue = std::ranges::find_if(
        deadlines_, [](const auto& module) { return module.second <= Clock::now(); });
    if (overdue == deadlines_.end()) return;
    const auto index = overdue->first;
    deadlines_.erase(overdue);
    give_up("the compiler was stopped for another module");
    finished_(index, {Result::refused, fmt::format("not compiled after {}; see --timeout",
                                                   format_duration(settings_.module_time_limit))});
  }

 private:
  void handle_response() {
    internal::CompileResponse response;
    bool received = false;
    try {
      received = child_.channel().receive(response, after(10s));
    } catch (const Error&) {
      // It died in the middle of a message.
    }
    if (!received || deadlines_.erase(response.id()) == 0) return give_up(describe_death());
    const auto result = response.no_context()      ? Result::no_context
                        : response.error().empty() ? Result::loaded
                                                   : Result::refused;
    finished_(response.id(), {result, printable(response.error())});
  }

  std::string describe_death() {
    const auto ending = child_.process().wait(after(2s));
    return "the compiler " + (ending ? ending->describe() : "stopped responding");
  }

  void give_up(const std::string& reason) {
    is_alive_ = false;
    child_.process().kill();
    for (const auto& module : std::exchange(deadlines_, {})) {
      finished_(module.first, {Result::lost, reason});
    }
  }

  const PoolSettings& settings_;
  const Finished& finished_;
  ChildChannel child_;
  std::map<std::size_t, Deadline> deadlines_;
  bool is_alive_ = true;
};

}  // namespace

std::size_t compile_items(std::span<const WorkItem> items, Isolation isolation, Slots& slots,
                          const PoolSettings& settings, const Finished& finished) {
  std::list<Compiler> compilers;
  const auto running = [&] {
    std::size_t count = 0;
    for (const auto& compiler : compilers) count += compiler.busy();
    return count;
  };
  const auto may_start = [&] {
    return (isolation != Isolation::one_at_a_time || running() == 0) && slots.allow(running() + 1);
  };
  std::size_t max_running = 0;
  for (std::size_t next = 0; next < items.size() || running() > 0;) {
    for (; next < items.size() && may_start(); ++next) {
      if (isolation != Isolation::none || compilers.empty() || !compilers.back().is_alive()) {
        compilers.emplace_back(settings, finished);
      }
      compilers.back().start(next, items[next]);
      max_running = std::max(max_running, running());
    }
    slots.keep(running());
    std::vector<pollfd> sockets;
    for (auto& compiler : compilers) sockets.push_back({compiler.descriptor(), POLLIN, 0});
    poll(sockets.data(), sockets.size(), 50);
    settings.heartbeat();
    for (auto& compiler : compilers) compiler.poll_responses();
    compilers.remove_if([&](const Compiler& compiler) {
      return !compiler.is_alive() || (isolation != Isolation::none && compiler.busy() == 0);
    });
  }
  slots.keep(0);
  return max_running;
}

}  // namespace preheat::client
