preheat_unit_tests(daemon_tests
  SOURCES clock_test.cpp config_test.cpp drain_log_test.cpp placement_test.cpp job_table_test.cpp
          load_need_test.cpp pool_plan_test.cpp trust_test.cpp
  LIBRARIES preheat_daemon_rpc)
