/// The status of many nodes, for people.
#pragma once

#include <string>

#include "preheat/v1/node_service.pb.h"

namespace preheat::client {

/// It leaves out what differs between healthy nodes, such as UUIDs and free space, so that those
/// fold into one entry.
[[nodiscard]] std::string render_fleet_status(const v1::FleetStatus& fleet);

}  // namespace preheat::client
