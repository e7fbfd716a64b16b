# The programs and workloads of stacks_test.cpp and unwinding_test.cpp. All are optimised, and none
# keeps frame pointers.

stbpf_test_program(stops stacks/stops.bpf.c)
stbpf_test_program(stack_marks stacks/marks.bpf.c)
stbpf_test_program(stack_marks_raw stacks/marks.bpf.c -DSTBPF_FORCED_MODE=raw)
configure_file(stacks/large_frame_abi1.bpf.o ${STBPF_KERNEL_PROGRAMS} COPYONLY)
foreach(section uprobe uretprobe kprobe/${mark_function} kretprobe/${mark_function}
                fentry/pid_vnr
                tracepoint/raw_syscalls/sys_enter tp_btf/sys_enter)
  string(REGEX REPLACE /.* "" kind ${section})
  stbpf_test_program(stacks_in_${kind} stacks/anywhere.bpf.c "-DSECTION=\"${section}\"")
endforeach()

stbpf_test_workload(stepper stacks/stepper.c)
target_link_libraries(workload_stepper PRIVATE lib::dw)
# libdwfl can load a client for debuginfod, which would make a static link warn.
target_link_options(workload_stepper PRIVATE -static -Wl,--wrap=dlopen)
target_sources(workload_stepper PRIVATE stacks/no_dlopen.c)

# With these beside them, dynamic programs run in the guests too.
foreach(name ${dynamic_linker} libc.so.6)
  file(REAL_PATH ${system_libraries}/${name} library)
  configure_file(${library} ${STBPF_KERNEL_WORKLOADS}/system/${name} COPYONLY)
endforeach()
set(dynamic -Wl,-z,lazy,-rpath,$ORIGIN/system,--dynamic-linker=./${dynamic_linker})

set(flags -O2 -fomit-frame-pointer -D_GNU_SOURCE -Wall -Wextra -Werror)
stbpf_foreign_workload(stacks_c stacks/busy.c ${STBPF_GCC} ${flags} ${dynamic})
stbpf_foreign_workload(stacks_c_static stacks/busy.c ${STBPF_GCC} ${flags} -static)
if(narrow_flags)
  stbpf_foreign_workload(stacks_c_32 stacks/busy.c ${STBPF_GCC} ${flags} ${narrow_flags} -static)
endif()
stbpf_foreign_workload(stacks_c_debug_frame stacks/busy.c ${STBPF_GCC} ${flags} ${dynamic}
  -g -gz -fno-asynchronous-unwind-tables -fuse-ld=lld)
stbpf_foreign_workload(stacks_c_clang stacks/busy.c ${workload_clang} ${flags} -Dnoipa=noinline -static)
stbpf_foreign_workload(stacks_cxx stacks/busy.cc ${STBPF_GXX} ${flags} -std=c++20 -static -s)
stbpf_foreign_workload(stacks_rust stacks/busy.rs
  ${rustc} -O -C target-feature=+crt-static -C strip=symbols)

stbpf_foreign_workload(stacks_shapes stacks/shapes.c ${STBPF_GCC} ${flags} ${signed_returns} -g -static)
configure_file(stacks/shapes.c ${STBPF_KERNEL_WORKLOADS}/stacks_shapes.c COPYONLY)
stbpf_foreign_workload(stacks_shapes_dynamic stacks/shapes.c ${STBPF_GCC} ${flags} ${dynamic} -DDYNAMIC)
set(plugin stacks/plugin.c ${STBPF_GCC} ${flags} -shared -fPIC)
stbpf_foreign_workload(stacks_small ${plugin} -DNAME=small -DFRAME=8)
stbpf_foreign_workload(stacks_large ${plugin} -DNAME=large -DFRAME=104)
stbpf_foreign_workload(stacks_big ${plugin} -DNAME=big -DFRAME=24 -DPUSHES=800000)
stbpf_foreign_workload(stacks_mixed stacks/mixed.go
  ${go_environment} CGO_ENABLED=1 CC=${cgo_compiler} ${STBPF_GO} build "-ldflags=-w ${cgo_linking}")
foreach(machine IN LISTS go_machines)
  stbpf_foreign_workload(stacks_go_${machine} stacks/hashing.go
    ${go_environment} GOARCH=${machine} ${STBPF_GO} build "-ldflags=-s -w")
endforeach()
