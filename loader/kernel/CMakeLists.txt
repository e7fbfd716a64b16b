stbpf_library(kernel stbpf_embedded stbpf_object stbpf_symbols stbpf_wire)
# See user_probes.cpp.
target_link_options(stbpf_kernel INTERFACE -Wl,--wrap=syscall,--undefined=__wrap_syscall)
