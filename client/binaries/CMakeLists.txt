pkg_check_modules(libelf REQUIRED IMPORTED_TARGET GLOBAL libelf)
pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET GLOBAL liblz4)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET GLOBAL libzstd>=1.4)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET GLOBAL zlib)

# All that parses a user's file. The fuzzers are built from the same list.
add_library(preheat_binary_formats STATIC
  architecture.cpp
  binary.cpp
  decompress.cpp
  extent.cpp
  fat_binary.cpp
  hip_bundle.cpp)
target_link_libraries(preheat_binary_formats
  PUBLIC preheat_common
  PRIVATE PkgConfig::libelf PkgConfig::lz4 PkgConfig::libzstd PkgConfig::zlib)

add_library(preheat_binaries STATIC fit.cpp inspection.cpp libraries.cpp python_sources.cpp scan.cpp)
target_link_libraries(preheat_binaries PUBLIC preheat_binary_formats)
preheat_compile_by_folder(preheat_binaries)
preheat_compile_by_folder(preheat_binary_formats)
