# How our own sources are gathered and compiled.

# Most of a source's compile time goes into the headers of Protobuf, gRPC and the standard library.
# So a target's sources in one folder are compiled as one unit, and their local names must differ.
function(preheat_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# preheat_library(NAME FOLDER...) builds every source that lies directly in one of the folders.
function(preheat_library name)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  list(TRANSFORM sources REPLACE "/\\./" /)
  add_library(${name} STATIC ${sources})
  preheat_compile_by_folder(${name})
endfunction()
