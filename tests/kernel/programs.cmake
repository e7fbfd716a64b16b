# The 32-bit workload of programs_test.cpp.

find_program(STBPF_I686_GCC i686-linux-gnu-gcc REQUIRED)
add_custom_command(OUTPUT ${STBPF_KERNEL_WORKLOADS}/known32
  COMMAND ${STBPF_I686_GCC} -O2 -Wall -Wextra -Werror -static -D_GNU_SOURCE -fno-omit-frame-pointer
          ${CMAKE_CURRENT_SOURCE_DIR}/workloads/known.c -o ${STBPF_KERNEL_WORKLOADS}/known32
  DEPENDS workloads/known.c VERBATIM)
add_custom_target(workload_known32 DEPENDS ${STBPF_KERNEL_WORKLOADS}/known32)
add_dependencies(kernel_test_files workload_known32)
