preheat_unit_tests(accept_tests
  SOURCES floors_test.cpp network_test.cpp output_test.cpp
  LIBRARIES preheat_client)
