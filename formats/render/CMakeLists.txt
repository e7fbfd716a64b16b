stbpf_library(render stbpf_decode)
