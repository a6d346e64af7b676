/// The configuration file: whether the daemon accepts it, and the settings that the doctor needs.
#pragma once

#include "client/doctor/node_facts.h"
#include "common/toml/document.h"

namespace preheat::client::doctor {

/// For a document that the daemon accepts. An empty one gives the defaults.
[[nodiscard]] internal::ConfigFacts read_config(const Setting& document);

/// Looks at $PREHEAT_CONFIG, or else the system's file, and fills in `known.config`.
[[nodiscard]] Findings diagnose_config(NodeFacts& known);

}  // namespace preheat::client::doctor
