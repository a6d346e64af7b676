include(grpc.cmake)
add_subdirectory(binaries)

# The Python programs are compiled in, as raw strings.
foreach(name compile_sources.py sitecustomize.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS python/${name})
  file(READ python/${name} program)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.inc
       CONTENT "R\"python(@program@)python\"\n" @ONLY)
endforeach()

preheat_library(preheat_client binaries/warm commands doctor fleet hooks launch output report rpc)
target_sources(preheat_client PRIVATE binaries/targets.cpp)
target_link_libraries(preheat_client
  PUBLIC preheat_bench_common preheat_binaries preheat_fleet_common preheat_checks_common
  PRIVATE preheat_client_grpc preheat_toml ${CMAKE_DL_LIBS})

add_executable(preheat main.cpp)
target_link_libraries(preheat PRIVATE preheat_client)

# Linked statically, so that it starts at once and runs in any container image. Debian has no static
# fmt, so the few units that it needs are compiled again.
set(task_prolog_units deadline.cpp error.cpp file.cpp process.cpp feature_switches.cpp
  run_directory.cpp text.cpp)
list(TRANSFORM task_prolog_units PREPEND ${PROJECT_SOURCE_DIR}/common/)
add_executable(preheat-task-prolog
  task_prolog_main.cpp hooks/task_prolog.cpp launch/fallback_directory.cpp launch/job_variables.cpp
  launch/python_cache.cpp ${task_prolog_units})
preheat_compile_by_folder(preheat-task-prolog)
target_link_libraries(preheat-task-prolog PRIVATE preheat_settings fmt::fmt-header-only)
target_include_directories(preheat-task-prolog SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
add_dependencies(preheat-task-prolog preheat_messages)
find_library(PROTOBUF_ARCHIVE libprotobuf.a)
if(PROTOBUF_ARCHIVE AND NOT PREHEAT_SANITIZE)
  target_link_libraries(preheat-task-prolog PRIVATE $<TARGET_FILE:preheat_messages> ${PROTOBUF_ARCHIVE})
  target_link_options(preheat-task-prolog PRIVATE -static -s LINKER:--gc-sections)
else()
  target_link_libraries(preheat-task-prolog PRIVATE preheat_messages)
endif()
