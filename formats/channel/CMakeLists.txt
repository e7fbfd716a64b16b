# The C library that programs link to write channels. It needs nothing but the C library.

set(sources join.c knock.c write.c)
add_library(stbpf_channel STATIC ${sources})
set_target_properties(stbpf_channel PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME channel)
target_include_directories(stbpf_channel PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/bpf/include>)
