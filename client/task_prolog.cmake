# preheat-task-prolog. It is linked statically, so that it starts at once and runs in any container
# image. Debian has no static fmt, so the few units that it needs are compiled again.

set(PREHEAT_TASK_PROLOG "" CACHE FILEPATH "A static task prolog from another build of this source")
if(PREHEAT_TASK_PROLOG)
  set(copy ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/preheat-task-prolog)
  add_custom_command(OUTPUT ${copy} DEPENDS ${PREHEAT_TASK_PROLOG}
                     COMMAND ${CMAKE_COMMAND} -E copy ${PREHEAT_TASK_PROLOG} ${copy})
  add_custom_target(preheat-task-prolog ALL DEPENDS ${copy})
  return()
endif()

set(task_prolog_units deadline.cpp error.cpp file.cpp process.cpp feature_switches.cpp
  run_directory.cpp text.cpp)
list(TRANSFORM task_prolog_units PREPEND ${PROJECT_SOURCE_DIR}/common/)
add_executable(preheat-task-prolog
  task_prolog_main.cpp hooks/heterogeneous_job.cpp hooks/task_prolog.cpp
  launch/fallback_directory.cpp launch/job_variables.cpp launch/python_cache.cpp
  ${task_prolog_units})
preheat_compile_by_folder(preheat-task-prolog)
target_link_libraries(preheat-task-prolog PRIVATE preheat_settings fmt::fmt-header-only)
target_include_directories(preheat-task-prolog SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
add_dependencies(preheat-task-prolog preheat_messages)

option(PREHEAT_STATIC_TASK_PROLOG "Link the task prolog statically, as containers need" ON)
if(PREHEAT_SANITIZE OR NOT PREHEAT_STATIC_TASK_PROLOG)
  target_link_libraries(preheat-task-prolog PRIVATE preheat_messages)
  return()
endif()
# Only beside the library whose headers we use: another Protobuf's archive does not match them.
get_target_property(protobuf_file protobuf::libprotobuf LOCATION)
cmake_path(GET protobuf_file PARENT_PATH protobuf_directory)
find_library(PROTOBUF_ARCHIVE libprotobuf.a PATHS ${protobuf_directory} NO_DEFAULT_PATH)
get_target_property(protobuf_type protobuf::libprotobuf TYPE)
if(protobuf_type STREQUAL STATIC_LIBRARY)  # It brings its Abseil.
  target_link_libraries(preheat-task-prolog PRIVATE preheat_messages)
elseif(PROTOBUF_ARCHIVE)
  target_link_libraries(preheat-task-prolog PRIVATE $<TARGET_FILE:preheat_messages> ${PROTOBUF_ARCHIVE})
else()
  message(FATAL_ERROR "The task prolog must be static to run in containers, and there is no "
    "libprotobuf.a in ${protobuf_directory}. Install it, list it and the archives that it needs "
    "in PROTOBUF_ARCHIVE, or name another build's program in PREHEAT_TASK_PROLOG. "
    "If no job runs in a container, set PREHEAT_STATIC_TASK_PROLOG=OFF.")
endif()
target_link_options(preheat-task-prolog PRIVATE -static -s LINKER:--gc-sections)
