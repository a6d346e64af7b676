find_package(tomlplusplus 3.3 CONFIG REQUIRED)

preheat_library(preheat_toml .)
target_link_libraries(preheat_toml PUBLIC preheat_common PRIVATE tomlplusplus::tomlplusplus)
