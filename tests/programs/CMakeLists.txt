# Real JIT workloads, and doubles for absent hardware.

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_executable(opencl-kernels opencl_kernels.cpp)
  target_link_libraries(opencl-kernels PRIVATE preheat_settings OpenCL::OpenCL)
endif()

add_library(fake-nvml MODULE fake_nvml.cpp)
target_link_libraries(fake-nvml PRIVATE preheat_settings)
set_target_properties(fake-nvml PROPERTIES PREFIX "")

# Found through LD_LIBRARY_PATH, so it has a directory of its own.
add_library(fake-cuda MODULE fake_cuda.cpp)
target_link_libraries(fake-cuda PRIVATE preheat_settings)
set_target_properties(fake-cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/fake-cuda)

# Preloaded into programs that are built without sanitizers, such as bindfs and srun.
add_library(slow-files MODULE slow_files.cpp)
add_library(late-fence MODULE late_fence.cpp)
foreach(target slow-files late-fence)
  target_link_libraries(${target} PRIVATE preheat_settings ${CMAKE_DL_LIBS})
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
  set_target_properties(${target} PROPERTIES PREFIX "")
endforeach()

if(PREHEAT_HAS_CUDA)
  # One source, compiled once for each module. With PTX alone, the driver has to compile them.
  add_executable(ptx-modules ptx_main.cpp)
  foreach(number RANGE 2)
    add_library(ptx_module_${number} OBJECT ptx_module.cu)
    target_compile_definitions(ptx_module_${number} PRIVATE MODULE_NUMBER=${number})
    set_target_properties(ptx_module_${number} PROPERTIES CUDA_ARCHITECTURES 75-virtual)
    target_link_libraries(ptx-modules PRIVATE ptx_module_${number})
  endforeach()
  set_target_properties(ptx-modules PROPERTIES CUDA_ARCHITECTURES 75-virtual)
  target_link_libraries(ptx-modules PRIVATE preheat_settings)
endif()

# What deploy/quickstart needs.
add_custom_target(demo)
foreach(target preheat preheatd preheat-helper preheat-bench opencl-kernels ptx-modules)
  if(TARGET ${target})
    add_dependencies(demo ${target})
  endif()
endforeach()
