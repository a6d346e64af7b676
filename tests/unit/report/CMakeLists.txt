preheat_unit_tests(report_tests
  SOURCES decisions_test.cpp like_with_like_test.cpp page_test.cpp scaling_test.cpp
  LIBRARIES preheat_client)
