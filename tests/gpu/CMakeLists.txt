add_library(fake_gpu MODULE fake_gpu.cpp)
target_link_libraries(fake_gpu PRIVATE preheat_cpu_backend)
set_target_properties(fake_gpu PROPERTIES PREFIX "")

add_library(slowed_gpu MODULE slowed_gpu.cpp ${PROJECT_SOURCE_DIR}/kernels/backend/module.cpp)
target_link_libraries(slowed_gpu PRIVATE preheat_common ${CMAKE_DL_LIBS})
set_target_properties(slowed_gpu PROPERTIES PREFIX "")

add_library(gpu_aware_mpi MODULE gpu_aware_mpi.cpp)
set_target_properties(gpu_aware_mpi PROPERTIES PREFIX "")

find_package(MPI REQUIRED COMPONENTS C)
# Found through LD_LIBRARY_PATH, so it has a directory of its own.
add_library(fake_nccl MODULE fake_nccl.cpp)
set_target_properties(fake_nccl PROPERTIES OUTPUT_NAME nccl SUFFIX .so.2
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/fake-nccl)
add_executable(preheat-mpi-baseline mpi_baseline.cpp)
foreach(target fake_nccl preheat-mpi-baseline)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE preheat_settings MPI::MPI_C)
  target_compile_definitions(${target} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endforeach()

find_package(OpenMP REQUIRED COMPONENTS CXX)
add_executable(preheat-cpu-baselines cpu_baselines.cpp)
target_link_libraries(preheat-cpu-baselines PRIVATE preheat_cpu_backend OpenMP::OpenMP_CXX)
target_compile_options(preheat-cpu-baselines PRIVATE -O3)

if(PREHEAT_HAS_CUDA)
  add_executable(preheat-baselines baselines.cu)
  target_link_libraries(preheat-baselines PRIVATE preheat_cuda_settings)
  # CUDA 12's CUB shadows names.
  set_source_files_properties(baselines.cu PROPERTIES COMPILE_OPTIONS -Xcompiler=-Wno-shadow)

  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  if(NCCL_INCLUDE_DIR)
    add_library(nccl_abi_check OBJECT nccl_abi_check.cpp)
    target_link_libraries(nccl_abi_check PRIVATE preheat_settings)
    target_include_directories(nccl_abi_check PRIVATE ${PROJECT_SOURCE_DIR})
    target_include_directories(nccl_abi_check SYSTEM PRIVATE
      ${NCCL_INCLUDE_DIR} ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  endif()

  add_library(flipped_bit MODULE flipped_bit.cu)
  target_link_libraries(flipped_bit PRIVATE preheat_cuda_device)
  target_compile_options(flipped_bit PRIVATE ${PREHEAT_CUDA_TENSOR_OPTIONS})
  set_target_properties(flipped_bit PROPERTIES PREFIX "" CUDA_VISIBILITY_PRESET hidden)
endif()

if(PREHEAT_HAS_CUDA)
  add_subdirectory(thrust_workload)
endif()
