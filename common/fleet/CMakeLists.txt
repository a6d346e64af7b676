pkg_check_modules(munge REQUIRED IMPORTED_TARGET munge)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

preheat_library(preheat_fleet_common .)
target_link_libraries(preheat_fleet_common PUBLIC preheat_common PRIVATE OpenSSL::Crypto PkgConfig::munge)
