find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS CXX)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy>=1.0)

preheat_library(preheat_cpu_backend backend cpu)
# Highway compiles this file once for each instruction set, by including it again.
set_source_files_properties(cpu/vector_kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(preheat_cpu_backend
  PUBLIC preheat_common
  PRIVATE OpenMP::OpenMP_CXX PkgConfig::highway PkgConfig::hwloc ${CMAKE_DL_LIBS})
# Every back end must round alike, so only an explicit multiply-add is fused.
target_compile_options(preheat_cpu_backend PUBLIC -ffp-contract=off)

# Every other folder is part of the program, so a new benchmark's folder needs no line here.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders backend cpu)
preheat_library(preheat_benchmarks ${folders})
target_link_libraries(preheat_benchmarks
  PUBLIC preheat_bench_common preheat_cpu_backend
  PRIVATE ${CMAKE_DL_LIBS})

# Loaded only under a launcher, so that a node without MPI can still be checked.
add_library(preheat_mpi MODULE mpi/module/preheat_mpi.c)
target_link_libraries(preheat_mpi PRIVATE preheat_settings MPI::MPI_C)
set_target_properties(preheat_mpi PROPERTIES PREFIX "" OUTPUT_NAME mpi)

add_executable(preheat-bench main.cpp)
target_link_libraries(preheat-bench PRIVATE preheat_benchmarks)
add_dependencies(preheat-bench preheat_mpi)

if(PREHEAT_HAS_CUDA)
  # Apart, so that a test's back end can link it with faulty tensor cores.
  add_library(preheat_cuda_device OBJECT gpu/gpu_device.cu)
  target_link_libraries(preheat_cuda_device PUBLIC preheat_cuda_settings)
  set_target_properties(preheat_cuda_device PROPERTIES
    POSITION_INDEPENDENT_CODE ON CUDA_VISIBILITY_PRESET hidden)
  add_library(preheat_cuda_backend MODULE gpu/tensor_module.cu)
  target_link_libraries(preheat_cuda_backend PRIVATE preheat_cuda_device)
  target_compile_options(preheat_cuda_backend PRIVATE ${PREHEAT_CUDA_TENSOR_OPTIONS})
  set_target_properties(preheat_cuda_backend PROPERTIES
    PREFIX "" OUTPUT_NAME cuda CUDA_VISIBILITY_PRESET hidden)
  add_dependencies(preheat-bench preheat_cuda_backend)
endif()
if(PREHEAT_HAS_HIP)
  preheat_hip_module(preheat_hip_backend ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hip.so
                     ${CMAKE_CURRENT_SOURCE_DIR}/gpu/gpu_device.cu
                     ${CMAKE_CURRENT_SOURCE_DIR}/gpu/tensor_module.cu)
  add_dependencies(preheat-bench preheat_hip_backend)
endif()
