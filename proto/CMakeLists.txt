set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB schemas CONFIGURE_DEPENDS preheat/v1/*.proto preheat/internal/*.proto)

# preheat_generate(TARGET SUFFIX "SCHEMAS" PROTOC_ARGUMENTS...) makes a library of protoc's output.
function(preheat_generate target suffix inputs)
  set(outputs)
  foreach(schema IN LISTS inputs)
    cmake_path(RELATIVE_PATH schema OUTPUT_VARIABLE name)
    cmake_path(REMOVE_EXTENSION name)
    set(stem ${generated}/${name}${suffix})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN} ${schema}
      DEPENDS ${schemas}
      COMMENT "Generating ${name}${suffix}")
    list(APPEND outputs ${stem}.cc)
  endforeach()
  add_library(${target} STATIC ${outputs})
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
endfunction()

preheat_generate(preheat_messages .pb "${schemas}" --cpp_out=${generated})
target_link_libraries(preheat_messages PUBLIC protobuf::libprotobuf)

preheat_generate(preheat_service .grpc.pb ${CMAKE_CURRENT_SOURCE_DIR}/preheat/v1/node_service.proto
  --grpc_out=${generated} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
target_link_libraries(preheat_service PUBLIC preheat_messages gRPC::grpc++)

# gRPC serves the health service without its schema, which reflection needs to describe it.
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATHS /usr/share /usr/local/share
          PATH_SUFFIXES grpc-proto)
if(GRPC_PROTO_DIR)
  add_custom_command(
    OUTPUT ${generated}/grpc/health/v1/health.pb.cc
    COMMAND protobuf::protoc -I ${GRPC_PROTO_DIR} --cpp_out=${generated} grpc/health/v1/health.proto)
  add_library(grpc_health_schema OBJECT ${generated}/grpc/health/v1/health.pb.cc)
  target_link_libraries(grpc_health_schema PRIVATE preheat_messages)
else()
  message(STATUS "Reflection will not describe gRPC's health service (set GRPC_PROTO_DIR)")
  add_library(grpc_health_schema INTERFACE)
endif()
