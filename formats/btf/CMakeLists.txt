stbpf_library(btf stbpf_schema archive::bpf archive::dw)
