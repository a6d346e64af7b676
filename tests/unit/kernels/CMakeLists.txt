preheat_unit_tests(kernels_tests
  SOURCES allreduce_test.cpp cpu_kernels_test.cpp planning_test.cpp tensor_test.cpp variants_test.cpp
  LIBRARIES preheat_benchmarks)
