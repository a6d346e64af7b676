preheat_unit_tests(doctor_tests
  SOURCES judges_test.cpp slurm_test.cpp task_start_test.cpp
  LIBRARIES preheat_client)
