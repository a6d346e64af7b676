find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS CXX)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy)

add_library(preheat_cpu_backend STATIC
  backend/cpu/band_sweep.cpp
  backend/cpu/cores.cpp
  backend/cpu/cpu_device.cpp
  backend/cpu/cpu_kernels.cpp
  backend/cpu/host_limits.cpp
  backend/cpu/vector_kernels.cpp
  backend/exact_sum.cpp)
target_link_libraries(preheat_cpu_backend
  PUBLIC preheat_common
  PRIVATE OpenMP::OpenMP_CXX PkgConfig::highway PkgConfig::hwloc)
# Every back end must round alike, so only an explicit multiply-add is fused.
target_compile_options(preheat_cpu_backend PUBLIC -ffp-contract=off)

preheat_library(preheat_benchmarks check links mpi reduce roofline run startup stencil warm)
target_sources(preheat_benchmarks PRIVATE backend/module.cpp)
target_link_libraries(preheat_benchmarks
  PUBLIC preheat_bench_common preheat_cpu_backend
  PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
target_compile_definitions(preheat_benchmarks PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

add_executable(preheat-bench main.cpp)
target_link_libraries(preheat-bench PRIVATE preheat_benchmarks)

if(PREHEAT_HAS_CUDA)
  add_library(preheat_cuda_backend MODULE backend/gpu/gpu_device.cu)
  target_link_libraries(preheat_cuda_backend PRIVATE preheat_cuda_settings)
  set_target_properties(preheat_cuda_backend PROPERTIES
    PREFIX "" OUTPUT_NAME cuda CUDA_VISIBILITY_PRESET hidden)
  add_dependencies(preheat-bench preheat_cuda_backend)
endif()
if(PREHEAT_HAS_HIP)
  preheat_hip_module(preheat_hip_backend ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hip.so
                     ${CMAKE_CURRENT_SOURCE_DIR}/backend/gpu/gpu_device.cu)
  add_dependencies(preheat-bench preheat_hip_backend)
endif()
