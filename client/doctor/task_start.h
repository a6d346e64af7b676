/// How a task gets its variables: from the TaskProlog or the SPANK plugin, also in a container.
#pragma once

#include "client/doctor/hooks.h"
#include "client/doctor/plugin_stack.h"

namespace preheat::client::doctor {

/// `files` are the TaskProlog's, and `of_task_prolog` is what judge_hook says of it. That does not
/// count if the plugin has taken its place.
[[nodiscard]] Findings judge_task_start(const NodeFacts& known, const PluginStack& stack,
                                        const HookFiles& files, Findings of_task_prolog);

}  // namespace preheat::client::doctor
