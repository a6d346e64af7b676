# Libraries that several programs use. deploy/install-dependencies names their packages.
#
# Here and in the programs' folders, a C++ library's minimum version is the oldest that is tested,
# Debian 12's. A C library's is the first with what we use.

# CMake looks beside each directory on the PATH, and would mix a conda environment's libraries with
# the system's. One that CMAKE_PREFIX_PATH names is meant.
cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST path)
cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST named_prefixes)
list(APPEND named_prefixes ${CMAKE_PREFIX_PATH})
set(conda_programs)
foreach(directory IN LISTS path)
  cmake_path(GET directory PARENT_PATH prefix)
  if(IS_DIRECTORY "${prefix}/conda-meta" AND NOT prefix IN_LIST named_prefixes)
    list(APPEND CMAKE_IGNORE_PREFIX_PATH "${prefix}")
    list(APPEND conda_programs "${directory}")
  endif()
endforeach()
block()  # Its protoc too, but not its nvcc.
  list(APPEND CMAKE_IGNORE_PATH ${conda_programs})
  find_program(Protobuf_PROTOC_EXECUTABLE protoc)
endblock()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
# Debian 12 ships no CMake configuration for Protobuf. Where there is one, gRPC loads it too, and it
# collides with CMake's module.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
if(Protobuf_VERSION VERSION_LESS 3.21)  # Its configuration would refuse a later major version too.
  message(FATAL_ERROR "Found Protobuf ${Protobuf_VERSION}, and preheat needs 3.21 or later")
endif()
find_package(gRPC 1.51 CONFIG REQUIRED)
find_package(CLI11 2.1 CONFIG REQUIRED)
find_package(fmt 9 CONFIG REQUIRED)
if(fmt_VERSION VERSION_GREATER_EQUAL 12.2)  # Or fmt/core.h no longer has fmt::format.
  add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)
endif()
find_package(spdlog 1.10 CONFIG REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.5)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)
