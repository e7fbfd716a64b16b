stbpf_library(capture stbpf_kernel stbpf_trace)
