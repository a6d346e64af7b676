# Finds the CUDA and HIP toolkits, sets PREHEAT_HAS_CUDA and PREHEAT_HAS_HIP, and says what it found.

set(PREHEAT_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON or OFF")
set(PREHEAT_HIP AUTO CACHE STRING "Build the HIP back end: AUTO, ON or OFF")
set_property(CACHE PREHEAT_CUDA PREHEAT_HIP PROPERTY STRINGS AUTO ON OFF)
set(PREHEAT_CUDA_ARCHITECTURES "" CACHE STRING
    "As in CUDA_ARCHITECTURES, such as 90-real;80. Empty: those from 80 on that nvcc knows")
set(PREHEAT_HIP_ARCHITECTURES "" CACHE STRING
    "AMD GPUs to build for. Empty: gfx908;gfx90a;gfx1030, and gfx942 and gfx950 if hipcc knows them")

function(preheat_skip_backend name reason)
  if(PREHEAT_${name} AND NOT PREHEAT_${name} STREQUAL "AUTO")
    message(FATAL_ERROR "PREHEAT_${name} is ${PREHEAT_${name}}, but ${reason}")
  endif()
  message(STATUS "${name} back end: not built, because ${reason}")
endfunction()

set(PREHEAT_HAS_CUDA OFF)
set(PREHEAT_HAS_HIP OFF)
set(gpu_host_warnings -Wall -Wextra -Wshadow)
message(STATUS "CPU back end: built")

if(PREHEAT_CUDA)
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc
               HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
               PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(PREHEAT_CUDA AND CMAKE_CUDA_COMPILER)
  # enable_language cannot fail softly, so first see that nvcc takes the host's compiler.
  set(host_compiler $ENV{CUDAHOSTCXX} ${CMAKE_CUDA_HOST_COMPILER})
  list(TRANSFORM host_compiler PREPEND -ccbin=)
  list(POP_FRONT host_compiler host_option)
  execute_process(
    COMMAND ${CMAKE_CUDA_COMPILER} ${host_option} -E -x cu /dev/null
    RESULT_VARIABLE nvcc_status OUTPUT_QUIET ERROR_VARIABLE nvcc_complaint)
endif()

if(NOT PREHEAT_CUDA)
  preheat_skip_backend(CUDA "PREHEAT_CUDA is OFF")
elseif(NOT CMAKE_CUDA_COMPILER)
  preheat_skip_backend(CUDA "nvcc was not found (set CMAKE_CUDA_COMPILER)")
elseif(NOT nvcc_status EQUAL 0)
  preheat_skip_backend(CUDA "${CMAKE_CUDA_COMPILER} does not work (another \
CMAKE_CUDA_HOST_COMPILER may help): ${nvcc_complaint}")
else()
  set(CMAKE_CUDA_ARCHITECTURES ${PREHEAT_CUDA_ARCHITECTURES})
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known_targets)
    # The oldest also as PTX, which the driver compiles for any later GPU.
    set(CMAKE_CUDA_ARCHITECTURES 80)
    foreach(target 90 100 120)
      if(known_targets MATCHES "sm_${target}\n")
        list(APPEND CMAKE_CUDA_ARCHITECTURES ${target}-real)
      endif()
    endforeach()
  endif()
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  set(CMAKE_CUDA_STANDARD 17)  # CMake 3.25.1 does not know nvcc's flag for C++20.
  enable_language(CUDA)
  set(PREHEAT_HAS_CUDA ON)

  # Every CUDA target links this one.
  add_library(preheat_cuda_settings INTERFACE)
  target_include_directories(preheat_cuda_settings INTERFACE ${PROJECT_SOURCE_DIR})
  list(JOIN gpu_host_warnings "," host_warnings)
  target_compile_options(preheat_cuda_settings INTERFACE -Xcompiler=${host_warnings}
                         $<$<BOOL:${PREHEAT_WERROR}>:-Werror=all-warnings -Xcompiler=-Werror>)

  # Ada's fp8 and Hopper's wgmma need code for exactly those GPUs. It is added whatever the site's
  # list is, so that the tensor cores' rates, and with them the baselines, do not depend on it.
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.0)
    list(APPEND PREHEAT_CUDA_TENSOR_OPTIONS --generate-code=arch=compute_90a,code=sm_90a)
  endif()
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.4)
    list(APPEND PREHEAT_CUDA_TENSOR_OPTIONS --generate-code=arch=compute_89,code=sm_89)
  endif()

  list(JOIN CMAKE_CUDA_ARCHITECTURES " " targets)
  message(STATUS "CUDA back end: built with nvcc ${CMAKE_CUDA_COMPILER_VERSION} for ${targets}")
endif()

# Sets hipcc_status and hipcc_complaint. It also fails for a GPU without device libraries.
macro(preheat_try_hipcc)
  file(WRITE ${PROJECT_BINARY_DIR}/CMakeFiles/probe.hip "#include <hip/hip_version.h>\n")
  execute_process(
    COMMAND ${hip_command} ${ARGN} -fsyntax-only -x hip -c probe.hip
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/CMakeFiles
    RESULT_VARIABLE hipcc_status OUTPUT_QUIET ERROR_VARIABLE hipcc_complaint)
endmacro()

if(PREHEAT_HIP)
  find_program(PREHEAT_HIPCC hipcc HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin)
endif()
if(PREHEAT_HIP AND PREHEAT_HIPCC)
  # hipcc would choose nvcc on a machine that has both.
  set(hip_command ${CMAKE_COMMAND} -E env HIP_PLATFORM=amd ${PREHEAT_HIPCC})
  set(hip_architectures ${PREHEAT_HIP_ARCHITECTURES})
  if(NOT hip_architectures)
    set(hip_architectures gfx908 gfx90a gfx1030)
    foreach(target gfx942 gfx950)
      preheat_try_hipcc(--offload-arch=${target})
      if(hipcc_status EQUAL 0)
        list(APPEND hip_architectures ${target})
      endif()
    endforeach()
  endif()
  list(TRANSFORM hip_architectures PREPEND --offload-arch= OUTPUT_VARIABLE hip_targets)
  preheat_try_hipcc(${hip_targets})
endif()

if(NOT PREHEAT_HIP)
  preheat_skip_backend(HIP "PREHEAT_HIP is OFF")
elseif(NOT PREHEAT_HIPCC)
  preheat_skip_backend(HIP "hipcc was not found (set PREHEAT_HIPCC)")
elseif(NOT hipcc_status EQUAL 0)
  preheat_skip_backend(HIP "${PREHEAT_HIPCC} cannot build for PREHEAT_HIP_ARCHITECTURES: \
${hipcc_complaint}")
else()
  set(PREHEAT_HAS_HIP ON)
  list(JOIN hip_architectures " " targets)
  message(STATUS "HIP back end: built with ${PREHEAT_HIPCC} for ${targets}")
endif()

# preheat_hip_module(TARGET FILE SOURCE...) builds sources into a loadable module. It uses custom
# commands because enable_language(HIP) does not know Debian's paths.
function(preheat_hip_module target file)
  list(JOIN hip_architectures "," targets)
  set(objects)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source STEM name)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}_${name}.o)
    list(APPEND objects ${object})
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${hip_command} ${hip_targets} -std=c++17 -O3 -fPIC -fvisibility=hidden
              -fno-slp-vectorize  # With it, hipcc 5.2 never finishes the multiply-add chains.
              ${gpu_host_warnings} $<$<BOOL:${PREHEAT_WERROR}>:-Werror> -I${PROJECT_SOURCE_DIR}
              -DPREHEAT_HIP_TARGETS="${targets}"
              -MD -MF ${object}.d -x hip -c ${source} -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Building HIP object ${target}_${name}.o"
      COMMAND_EXPAND_LISTS VERBATIM)
  endforeach()
  add_custom_command(
    OUTPUT ${file}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
    COMMAND ${hip_command} ${hip_targets} -shared -Wl,-z,relro,-z,now ${objects} -o ${file}
    DEPENDS ${objects}
    COMMENT "Linking HIP module ${target}"
    VERBATIM)
  add_custom_target(${target} ALL DEPENDS ${file})
endfunction()
