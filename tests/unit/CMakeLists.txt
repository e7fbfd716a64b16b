# tests/unit/NAME holds the tests of the library stbpf_NAME. They need no privilege.

find_package(rapidcheck REQUIRED)

# stbpf_unit_tests(NAME [DEPENDENCY...]) makes unit_NAME from the current folder.
function(stbpf_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(unit_${name} ${sources})
  # Optimising a test costs more time than it saves.
  target_compile_options(unit_${name} PRIVATE -O0)
  target_compile_definitions(unit_${name} PRIVATE STBPF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(unit_${name} PRIVATE stbpf_${name} GTest::gmock_main ${ARGN})
  add_test(NAME unit_${name} COMMAND unit_${name})
  set_tests_properties(unit_${name} PROPERTIES LABELS unit ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

stbpf_add_folders()
