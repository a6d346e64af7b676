file(GLOB sources CONFIGURE_DEPENDS *.cpp)
preheat_unit_tests(cache_tests SOURCES ${sources} LIBRARIES preheat_helper preheat_daemon)
