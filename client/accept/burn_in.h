/// The parts of an acceptance run that go through each node's daemon, on all nodes at once.
#pragma once

#include "client/accept/floors.h"
#include "client/fleet/fleet.h"

namespace preheat::client {

/// Each has a thread and a connection for the whole burn-in.
constexpr std::size_t max_burn_in_nodes = 4096;

/// Adds each node's status. The fleet says how nodes are reached; its own hosts are ignored.
void read_statuses(std::span<NodeRecord> records, Fleet fleet);

/// Starts rounds of the deep check, reduce and stencil until `duration` is over. A reference node
/// runs one. A node that falls short after a single round runs a second. Returns early when
/// was_told_to_stop(). Throws Fault::denied when no node lets the caller do this.
void burn_in(std::span<NodeRecord> records, Fleet fleet, Clock::duration duration,
             const Criteria& criteria);

}  // namespace preheat::client
