stbpf_library(wire stbpf_base)
