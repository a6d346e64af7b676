preheat_library(preheat_inventory .)
target_link_libraries(preheat_inventory
  PUBLIC preheat_common
  PRIVATE PkgConfig::hwloc ${CMAKE_DL_LIBS})
