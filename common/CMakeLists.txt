preheat_library(preheat_common .)
target_link_libraries(preheat_common
  PUBLIC preheat_settings preheat_messages fmt::fmt Threads::Threads
  PRIVATE CLI11::CLI11 PkgConfig::xxhash)
# CLI11 is slow to compile, and the helper needs none of it.
set_source_files_properties(command_line.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(installation.cpp PROPERTIES
  COMPILE_DEFINITIONS PREHEAT_VERSION="${PROJECT_VERSION}")

add_subdirectory(benchmarks)
add_subdirectory(checks)
add_subdirectory(inventory)
add_subdirectory(fleet)
add_subdirectory(slurm)
add_subdirectory(toml)
