include(grpc.cmake)
add_subdirectory(binaries)

# The Python programs are compiled in, as raw strings.
foreach(name compile_sources.py sitecustomize.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS python/${name})
  file(READ python/${name} program)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.inc
       CONTENT "R\"python(@program@)python\"\n" @ONLY)
endforeach()

preheat_library(preheat_client
  accept binaries/warm commands doctor fleet hooks launch output report rpc)
target_sources(preheat_client PRIVATE binaries/targets.cpp)
target_link_libraries(preheat_client
  PUBLIC preheat_bench_common preheat_binaries preheat_fleet_common preheat_checks_common
         preheat_slurm_common
  PRIVATE preheat_client_grpc preheat_toml ${CMAKE_DL_LIBS})

add_executable(preheat main.cpp)
target_link_libraries(preheat PRIVATE preheat_client)

include(task_prolog.cmake)
