stbpf_library(decode stbpf_schema stbpf_wire)
