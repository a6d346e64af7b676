preheat_unit_tests(health_tests
  SOURCES amd_condition_test.cpp evidence_test.cpp judgement_test.cpp kernel_log_test.cpp
          ownership_test.cpp peer_copies_test.cpp sources_test.cpp
  LIBRARIES preheat_inventory preheat_daemon)
