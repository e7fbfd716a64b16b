# The kernel tests again, in guests. They take longest, so they start first, side by side.

function(stbpf_guest_tests name)
  add_test(NAME ${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --build ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS guest COST 1000)
endfunction()

stbpf_guest_tests(kernel_6.1 --kernel 6.1)
stbpf_guest_tests(kernel_6.12 --kernel 6.12)
stbpf_guest_tests(kernel_7.3 --kernel 7.3)
stbpf_guest_tests(kernel_7.3_preempted --kernel 7.3 --append preempt=full --filter Preemption.*)
# These programs use fexit only on this kernel, whose other tests are among the slow ones.
stbpf_guest_tests(kernel_7.3_call_exits --kernel 7.3 --filter *CallExits.*:Opens.*:*Tcp.*:Payload.IsThe*)
stbpf_guest_tests(kernel_many_cpus --kernel 6.12 --possible-cpus 128 --filter ManyCpus*)
set_tests_properties(kernel_many_cpus PROPERTIES COST 1 RUN_SERIAL ON)

add_test(NAME arm64_build COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-arm64 ${PROJECT_BINARY_DIR})
set_tests_properties(arm64_build PROPERTIES FIXTURES_SETUP arm64 COST 2000 RUN_SERIAL ON)
stbpf_guest_tests(kernel_arm64 --arch arm64)
add_test(NAME arm64_traces COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare-machines ${PROJECT_BINARY_DIR})
set_tests_properties(kernel_arm64 arm64_traces PROPERTIES FIXTURES_REQUIRED arm64)

# scripts/test --quick leaves these out.
set_tests_properties(kernel_7.3 kernel_arm64 arm64_build arm64_traces PROPERTIES LABELS "guest;slow")
