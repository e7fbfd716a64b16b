add_test(NAME examples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-examples ${PROJECT_BINARY_DIR})

# The test builds the example as a user would. This target lets the linter see it.
add_executable(example_sum_field EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/docs/examples/sum_field/sum_field.cpp)
target_link_libraries(example_sum_field PRIVATE stbpf_reader)
