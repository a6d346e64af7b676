preheat_unit_tests(fleet_tests
  SOURCES client_test.cpp host_list_test.cpp links_test.cpp node_results_test.cpp
  LIBRARIES preheat_benchmarks preheat_client preheat_daemon)
