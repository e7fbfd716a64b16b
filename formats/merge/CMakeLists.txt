stbpf_library(merge stbpf_wire)
