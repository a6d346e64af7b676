# gRPC for the client. Loading its fifty shared libraries would be half of each hook's time, so they
# are linked in where their archives exist. TLS and the daemon use the system's libraries all the same.

option(PREHEAT_STATIC_GRPC "Link gRPC into the client, which then starts faster" ON)
pkg_check_modules(grpc_parts QUIET grpc++)
set(archives)
set(shared_libraries)
foreach(name IN LISTS grpc_parts_STATIC_LIBRARIES)
  if(name MATCHES "^(grpc|gpr|absl_|upb|address_sorting)")
    find_library(${name}_ARCHIVE lib${name}.a NO_DEFAULT_PATH
                 PATHS ${grpc_parts_LIBDIR} ${grpc_parts_STATIC_LIBRARY_DIRS})
    mark_as_advanced(${name}_ARCHIVE)
    list(APPEND archives ${${name}_ARCHIVE})
  else()
    list(APPEND shared_libraries ${name})
  endif()
endforeach()

add_library(preheat_client_grpc INTERFACE)
# From release 22 on, the shared Protobuf loads Abseil, of which a program can have only one copy.
if(PREHEAT_STATIC_GRPC AND archives AND NOT archives MATCHES NOTFOUND AND NOT PREHEAT_SANITIZE
   AND Protobuf_VERSION VERSION_LESS 4)
  list(REMOVE_DUPLICATES archives)
  list(JOIN archives "," archives)
  target_link_libraries(preheat_client_grpc INTERFACE
    "$<LINK_GROUP:RESCAN,${archives}>" ${shared_libraries})
  target_include_directories(preheat_client_grpc SYSTEM INTERFACE ${grpc_parts_INCLUDE_DIRS})
  target_link_directories(preheat_client_grpc INTERFACE ${grpc_parts_STATIC_LIBRARY_DIRS})
else()
  target_link_libraries(preheat_client_grpc INTERFACE gRPC::grpc++)
endif()
