/// Turns on the `python` cache. Python has no variable for a cache that is checked by content and
/// hides no __pycache__, so a job gets client/python/sitecustomize.py on its PYTHONPATH instead.
#pragma once

#include "common/process.h"

namespace preheat::client {

/// The variable of the `python` row.
inline const std::string python_cache_variable = "PREHEAT_BYTECODE_DIR";

/// Puts the cache's start-up directory first on PYTHONPATH.
void add_python_startup(Environment& environment);
/// Takes it off again, if it lies below `user_directory`.
void remove_python_startup(const std::string& user_directory, Environment& environment);

/// Writes sitecustomize.py, if the environment has the cache turned on, and returns its path. The
/// path is empty otherwise.
fs::path install_python_startup(const Environment& environment);

}  // namespace preheat::client
