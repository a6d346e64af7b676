find_package(prometheus-cpp CONFIG REQUIRED)
pkg_check_modules(prometheus REQUIRED prometheus-cpp-core>=1.0)  # Only this file has the version.
find_package(SQLite3 3.33 REQUIRED)
find_package(OpenSSL 1.1 REQUIRED COMPONENTS Crypto)
find_package(ZLIB REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd>=1.4)
pkg_check_modules(mount REQUIRED IMPORTED_TARGET mount)
find_library(SYSTEMD_LIBRARY NAMES systemd libsystemd.so.0 REQUIRED)  # conda-forge has only the latter.

# The table of tools is compiled in, as a raw string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cache/model/tools.toml)
file(READ cache/model/tools.toml tools)
file(CONFIGURE OUTPUT tools.toml.inc CONTENT "R\"toml(@tools@)toml\"\n" @ONLY)

# What preheatd and preheat-helper both need.
preheat_library(preheat_daemon_base base cache/model)
target_link_libraries(preheat_daemon_base
  PUBLIC preheat_bench_common
  PRIVATE OpenSSL::Crypto re2::re2 spdlog::spdlog PkgConfig::zstd ZLIB::ZLIB)
# These stay apart, so that the helper loads no library for them.
set_source_files_properties(base/children.cpp base/log.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

preheat_library(preheat_daemon cache config health hooks inventory jobs metrics node runs state)
target_include_directories(preheat_daemon PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(preheat_daemon
  PUBLIC preheat_daemon_base preheat_checks_common preheat_slurm_common prometheus-cpp::core
  PRIVATE PkgConfig::mount prometheus-cpp::pull re2::re2 SQLite::SQLite3 preheat_fleet_common preheat_toml)

preheat_library(preheat_daemon_rpc rpc)
target_link_libraries(preheat_daemon_rpc
  PUBLIC preheat_daemon preheat_service
  PRIVATE gRPC::grpc++_reflection preheat_fleet_common)

add_executable(preheatd lifecycle.cpp main.cpp)
target_link_libraries(preheatd PRIVATE preheat_daemon_rpc grpc_health_schema ${SYSTEMD_LIBRARY})

preheat_library(preheat_helper cache/agent cache/store)
target_link_libraries(preheat_helper
  PUBLIC preheat_daemon_base preheat_inventory preheat_slurm_common
  PRIVATE PkgConfig::zstd SQLite::SQLite3)

add_executable(preheat-helper helper/main.cpp helper/probe.cpp)
target_link_libraries(preheat-helper PRIVATE preheat_helper)
