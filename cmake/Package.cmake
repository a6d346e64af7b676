# `cpack` makes a .deb, for the distribution that it runs on.

set(PREHEAT_PACKAGE_RELEASE 1 CACHE STRING "The package's revision; raise it for each rebuild")
set(PREHEAT_PACKAGE_MAINTAINER "preheat <root@localhost>" CACHE STRING "The package's maintainer")

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_CUSTOM_INSTALL_VARIABLES PREHEAT_IN_PACKAGE=ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT ${PREHEAT_PACKAGE_MAINTAINER})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Warm JIT caches and verified benchmarks for GPU nodes")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"A service for the nodes of a Slurm cluster. It gives every job warm JIT caches
on local storage, checks the GPUs with verified benchmarks, and exports both to
Prometheus. It uses CUDA or ROCm where a node has them, and needs neither.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RELEASE ${PREHEAT_PACKAGE_RELEASE})
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, munge, slurmd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
     PREPEND ${PROJECT_SOURCE_DIR}/deploy/packaging/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_PREHEAT_PROGRAMS ${programs})
list(TRANSFORM CPACK_PREHEAT_PROGRAMS PREPEND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/)
if(MPI_mpi_LIBRARY MATCHES "^/usr/lib/")  # A site's own MPI belongs to no package.
  list(APPEND CPACK_PREHEAT_PROGRAMS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mpi.so)
endif()
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/PackageDependencies.cmake)
include(CPack)
