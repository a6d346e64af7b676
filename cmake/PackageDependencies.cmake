# Runs in `cpack`, and derives the package's dependencies from the programs alone. CPack's own scan
# would take in the back ends too, and so put a GPU runtime on every node.

find_program(shlibdeps dpkg-shlibdeps)
if(NOT shlibdeps)
  message(FATAL_ERROR "A .deb needs dpkg-shlibdeps; install dpkg-dev")
endif()
set(scratch "${CPACK_PACKAGE_DIRECTORY}/_CPack_Packages/dependencies")
file(WRITE "${scratch}/debian/control" "")  # It refuses to run without one.
# A site's own libraries belong to no package.
execute_process(
  COMMAND "${shlibdeps}" -O --ignore-missing-info ${CPACK_PREHEAT_PROGRAMS}
  WORKING_DIRECTORY "${scratch}"
  OUTPUT_VARIABLE found ERROR_VARIABLE complaints RESULT_VARIABLE status)
if(NOT status EQUAL 0 OR NOT found MATCHES "shlibs:Depends=([^\n]+)")
  message(FATAL_ERROR "dpkg-shlibdeps failed; is everything built? ${complaints}")
endif()

set(CPACK_DEBIAN_PACKAGE_DEPENDS "${CMAKE_MATCH_1}, init-system-helpers")
if(found MATCHES "libopenmpi")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", openmpi-bin")  # For mpirun.
endif()
