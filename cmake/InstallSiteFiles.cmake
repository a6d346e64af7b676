# Runs in `cmake --install`, where --prefix and DESTDIR are known: the files that name the prefix.
# Those under deploy/ are written for /usr, and have their paths replaced.

cmake_policy(VERSION 3.25)

# The prefix / arrives empty, and stays so.
set(prefix "${CMAKE_INSTALL_PREFIX}")
if(NOT prefix STREQUAL "")
  get_filename_component(prefix "${prefix}" ABSOLUTE)
endif()
if(prefix MATCHES "[][\"'`$%#*?;&|<>(){}\\\n\t]")
  message(FATAL_ERROR "The prefix ${prefix} holds \"${CMAKE_MATCH_0}\", which is syntax in "
                      "slurm.conf, a unit or a script. Choose another.")
endif()
set(root "$ENV{DESTDIR}${prefix}")
if(prefix STREQUAL "/usr")
  set(etc /etc/preheat)
else()
  set(etc "${prefix}/etc/preheat")
endif()
set(hooks "${etc}/slurm")

# CMake's own would follow the umask, and every user runs these programs.
function(make_open_directory path)
  if(NOT EXISTS "$ENV{DESTDIR}${path}")
    execute_process(COMMAND install -d -m 755 "$ENV{DESTDIR}${path}" COMMAND_ERROR_IS_FATAL ANY)
  endif()
endfunction()

foreach(directory bin lib/preheat lib/tmpfiles.d share/bash-completion/completions share/preheat
                  share/doc/preheat)
  make_open_directory("${prefix}/${directory}")
endforeach()
if(PREHEAT_IN_PACKAGE)  # CPack has made this one.
  execute_process(COMMAND chmod 755 "${root}" COMMAND_ERROR_IS_FATAL ANY)
endif()

function(write_file path mode text)
  message(STATUS "Installing: $ENV{DESTDIR}${path}")
  cmake_path(GET path PARENT_PATH directory)
  make_open_directory("${directory}")
  file(WRITE "$ENV{DESTDIR}${path}" "${text}")
  execute_process(COMMAND chmod ${mode} "$ENV{DESTDIR}${path}" COMMAND_ERROR_IS_FATAL ANY)
  set_property(GLOBAL APPEND PROPERTY written_files "${path}")
endfunction()

function(install_for_prefix source directory)
  cmake_path(GET source FILENAME name)
  file(READ "${source}" text)
  # A blank needs quotes, except in a C string, and in an fstab, which has its own spelling.
  set(quote "")
  if(name MATCHES "\\.fstab$")
    string(REPLACE " " "\\040" prefix "${prefix}")
    string(REPLACE " " "\\040" hooks "${hooks}")
  elseif(prefix MATCHES " " AND NOT name MATCHES "\\.c$")
    set(quote "\"")
  endif()
  string(REGEX REPLACE "/usr/bin([/a-z-]*)" "${quote}@prefix@/bin\\1${quote}" text "${text}")
  string(REGEX REPLACE "/etc/preheat/slurm([/a-z-]*)" "${quote}@hooks@\\1${quote}" text "${text}")
  string(REPLACE "@prefix@" "${prefix}" text "${text}")
  string(REPLACE "@hooks@" "${hooks}" text "${text}")
  if(text MATCHES "^#!")
    write_file("${directory}/${name}" 755 "${text}")
  else()
    write_file("${directory}/${name}" 644 "${text}")
  endif()
endfunction()

function(install_manual program section)
  execute_process(COMMAND ${PREHEAT_EMULATOR} "${PREHEAT_PROGRAM_DIR}/${program}" --manual
                  OUTPUT_VARIABLE sections
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(TIMESTAMP date "%Y-%m-%d" UTC)
  set(version ${PREHEAT_VERSION})
  file(READ "${PREHEAT_SOURCE_DIR}/deploy/packaging/man/${program}.${section}.in" text)
  string(CONFIGURE "${text}" text @ONLY)
  write_file("${prefix}/share/man/man${section}/${program}.${section}" 644 "${text}")
endfunction()

macro(preheat_install_site_files)
  file(GLOB sources "${PREHEAT_SOURCE_DIR}/deploy/slurm/*")
  foreach(source IN LISTS sources)
    install_for_prefix("${source}" "${prefix}/share/preheat/slurm")
  endforeach()
  file(GLOB sources "${PREHEAT_SOURCE_DIR}/deploy/systemd/*")
  foreach(source IN LISTS sources)
    install_for_prefix("${source}" "${prefix}/lib/systemd/system")
  endforeach()
  install_for_prefix("${PREHEAT_SOURCE_DIR}/deploy/spank/preheat_spank.c" "${prefix}/share/preheat")
  install_manual(preheat 1)
  install_manual(preheat-bench 1)
  install_manual(preheatd 8)
  # For the pages' links to ../deploy and ../proto.
  file(CREATE_LINK ../../preheat "${root}/share/doc/preheat/deploy" SYMBOLIC)
  file(CREATE_LINK ../../preheat/proto "${root}/share/doc/preheat/proto" SYMBOLIC)
  get_property(written GLOBAL PROPERTY written_files)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${written} "${prefix}/share/doc/preheat/deploy"
       "${prefix}/share/doc/preheat/proto")

  # The site's own files stay out of the manifest, which is what a removal deletes. The programs
  # read only /etc/preheat/preheat.toml, so under another prefix a copy would mislead.
  if(etc STREQUAL "/etc/preheat" AND NOT EXISTS "$ENV{DESTDIR}${etc}/preheat.toml")
    file(READ "${PREHEAT_SOURCE_DIR}/deploy/packaging/preheat.toml" text)
    write_file("${etc}/preheat.toml" 644 "${text}")
  endif()
  if(NOT PREHEAT_IN_PACKAGE)  # There, postinst does it.
    message(STATUS "Installing: $ENV{DESTDIR}${hooks}")
    execute_process(
      COMMAND sh "${root}/lib/preheat/place-hooks" "${root}/share/preheat/slurm"
              "$ENV{DESTDIR}${hooks}"
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
endmacro()
