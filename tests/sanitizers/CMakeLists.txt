# The loader's threads under ThreadSanitizer and AddressSanitizer. The folders that more than one
# thread runs are compiled again; the rest comes from the usual libraries.

set(folders base wire merge store read query symbols output_common output_text system transport
  channels summaries mappings unwind capture)
set(kernel_cases
  Ending.* Failure.* FlightRecorder.* Rotation.* Pipes.AReader* Pipes.Past*
  Report.PrintsWhatRunPrints* Channels.* MisusedChannels.*)
# Instrumented code is too slow for these to lose nothing, and takes descriptors of its own.
set(too_demanding
  Channels.AThreadWritingFlatOut* Channels.ProcessesPastTheLimit*)
list(JOIN kernel_cases : kernel_cases)
list(JOIN too_demanding : too_demanding)

foreach(sanitizer thread address)
  set(library loader_${sanitizer})
  add_library(${library} OBJECT)
  foreach(folder IN LISTS folders)
    if(TARGET stbpf_${folder})
      get_target_property(sources stbpf_${folder} SOURCES)
      target_sources(${library} PRIVATE ${sources})
    endif()
  endforeach()
  # Not optimising keeps the build quick. ThreadSanitizer ignores fences, which only the kernel's
  # side of the lanes depends on.
  target_compile_options(${library} PUBLIC -fsanitize=${sanitizer} -O0 -g1 -Wno-tsan)
  target_link_options(${library} PUBLIC -fsanitize=${sanitizer})
  target_link_libraries(${library} PUBLIC stbpf_cli)

  add_executable(stbpf_${sanitizer} ${PROJECT_SOURCE_DIR}/loader/cli/main.cpp)
  target_link_libraries(stbpf_${sanitizer} PRIVATE ${library})
  add_executable(threads_${sanitizer}
    ../unit/transport/spool_test.cpp ../unit/output/parallel_test.cpp
    ../unit/traces/stretches_test.cpp ../unit/traces/sample.cpp)
  target_link_libraries(threads_${sanitizer} PRIVATE ${library} GTest::gmock_main)

  set(run ${CMAKE_CURRENT_SOURCE_DIR}/run)
  add_test(NAME threads_${sanitizer}_sanitizer COMMAND ${run} $<TARGET_FILE:threads_${sanitizer}>)
  set_tests_properties(threads_${sanitizer}_sanitizer PROPERTIES LABELS sanitizers)
  add_test(NAME capture_${sanitizer}_sanitizer
    COMMAND ${run} $<TARGET_FILE:kernel_tests> --gtest_filter=${kernel_cases}-${too_demanding})
  set_tests_properties(capture_${sanitizer}_sanitizer PROPERTIES LABELS "sanitizers;root"
    RUN_SERIAL ON ENVIRONMENT STBPF_BINARY=$<TARGET_FILE:stbpf_${sanitizer}>)
endforeach()
