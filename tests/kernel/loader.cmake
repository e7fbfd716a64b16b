# Variants of the programs that test the transport and the loader.

foreach(name say eightfold)
  stbpf_test_program(${name}_raw programs/${name}.bpf.c -DSTBPF_FORCED_MODE=raw)
endforeach()
stbpf_test_program(kernel_functions programs/probe_kinds.bpf.c -DKERNEL_FUNCTIONS)

foreach(fault newer_abi no_mode two_modes no_target_test tail_call missing_tracepoint rejected
    long_context missing_field)
  string(TOUPPER ${fault} macro)
  stbpf_test_program(${fault} odd_objects/odd.bpf.c -D${macro})
endforeach()
stbpf_test_program(no_btf odd_objects/no_btf.bpf.c -g0)
