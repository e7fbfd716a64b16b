stbpf_library(object stbpf_btf stbpf_schema archive::bpf archive::elf)
