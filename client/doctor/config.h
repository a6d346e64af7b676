/// The configuration file: whether the daemon would take it, and what the doctor needs of it.
#pragma once

#include "client/doctor/examination.h"
#include "common/toml/document.h"

namespace preheat::client::doctor {

/// For a document that the daemon accepts. An empty one gives the defaults.
[[nodiscard]] internal::ExaminedConfig read_config(const Setting& document);

/// Looks at $PREHEAT_CONFIG, or else the system's file, and fills in `known.config`.
[[nodiscard]] Findings examine_config(Known& known);

}  // namespace preheat::client::doctor
