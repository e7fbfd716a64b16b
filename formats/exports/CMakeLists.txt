stbpf_library(exports stbpf_render archive::z)
