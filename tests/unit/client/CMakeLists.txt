preheat_unit_tests(client_tests
  SOURCES drain_plan_test.cpp health_digest_test.cpp hooks_test.cpp job_end_test.cpp
  LIBRARIES preheat_client)
