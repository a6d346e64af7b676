preheat_unit_tests(common_tests
  SOURCES command_guide_test.cpp inventory_test.cpp process_test.cpp slurm_test.cpp text_test.cpp
  LIBRARIES preheat_inventory preheat_slurm_common)

# We declare NVML's types ourselves. Where its header is, they are held against it.
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${CUDAToolkit_INCLUDE_DIRS}
          PATHS ENV PATH PATH_SUFFIXES ../targets/x86_64-linux/include ../include)
if(NVML_INCLUDE_DIR)
  set_source_files_properties(inventory_test.cpp PROPERTIES
    COMPILE_DEFINITIONS NVML_HEADER="${NVML_INCLUDE_DIR}/nvml.h")
endif()
