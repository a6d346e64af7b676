# What `cmake --install` puts where. The layout is fixed, because the programs find each other and
# lib/preheat relative to their own location.

set(programs preheat preheatd preheat-bench preheat-helper)

# First, so that a prefix which cannot work is refused before anything is copied.
set(site_files "
  set(PREHEAT_SOURCE_DIR [[${PROJECT_SOURCE_DIR}]])
  set(PREHEAT_PROGRAM_DIR [[${CMAKE_RUNTIME_OUTPUT_DIRECTORY}]])
  set(PREHEAT_EMULATOR [[${CMAKE_CROSSCOMPILING_EMULATOR}]])
  set(PREHEAT_VERSION ${PROJECT_VERSION})
  include([[${CMAKE_CURRENT_LIST_DIR}/InstallSiteFiles.cmake]])")
install(CODE "${site_files}")

# A site's own MPI and other libraries stay found without LD_LIBRARY_PATH. CMake leaves out the project's directories.
set_target_properties(${programs} preheat_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs} DESTINATION bin)
install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/preheat-task-prolog DESTINATION bin)
install(TARGETS preheat_mpi DESTINATION lib/preheat)
install(DIRECTORY kernels/mpi/module/ DESTINATION share/preheat/mpi)
if(PREHEAT_HAS_CUDA)
  install(TARGETS preheat_cuda_backend DESTINATION lib/preheat)
endif()
if(PREHEAT_HAS_HIP)
  install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hip.so DESTINATION lib/preheat)
endif()

install(PROGRAMS deploy/packaging/place-hooks DESTINATION lib/preheat)
install(FILES deploy/packaging/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME preheat.conf)
foreach(program preheat preheatd preheat-bench)
  install(FILES deploy/packaging/completion.bash
          DESTINATION share/bash-completion/completions RENAME ${program})
endforeach()
install(FILES deploy/packaging/preheat.toml daemon/cache/model/tools.toml DESTINATION share/preheat)
install(DIRECTORY deploy/ansible deploy/grafana deploy/prometheus DESTINATION share/preheat)
install(DIRECTORY proto DESTINATION share/preheat FILES_MATCHING PATTERN *.proto
        PATTERN internal EXCLUDE)
install(FILES README.md DESTINATION share/doc/preheat)
install(DIRECTORY docs DESTINATION share/doc/preheat)

# Last, so that a new hook never comes before its programs.
install(CODE "preheat_install_site_files()")
