# Language level, warnings, and a build tree that is laid out like an installation.

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is GCC ${CMAKE_CXX_COMPILER_VERSION}, and preheat "
                      "needs 12 or later. Name another with CMAKE_CXX_COMPILER.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Programs find each other and the back ends relative to their own location.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/preheat)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE_PROGRAM})
endif()

if(PREHEAT_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${PREHEAT_SANITIZE}>"
                      "$<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize-recover=all;-O1;-g1>")
  add_link_options(-fsanitize=${PREHEAT_SANITIZE})
  if(PREHEAT_SANITIZE STREQUAL thread)
    # With this macro, Protobuf's maps get fields that the system's library does not know.
    add_compile_options(-U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1)
  endif()
else()
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fstack-protector-strong>")
endif()
add_link_options(LINKER:--as-needed,-z,relro,-z,now)

# Every target that is written by hand links this one.
add_library(preheat_settings INTERFACE)
target_include_directories(preheat_settings INTERFACE ${PROJECT_SOURCE_DIR})
set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
             -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(cxx_warnings -Wno-subobject-linkage)  # It takes the sources of a unity build for headers.
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND warnings -Wno-restrict)  # GCC 12 reports it for plain std::string concatenation.
endif()
if(PREHEAT_WERROR)
  list(APPEND warnings -Werror)
endif()
target_compile_options(preheat_settings INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:${warnings}>"
                                                  "$<$<COMPILE_LANGUAGE:CXX>:${cxx_warnings}>")
