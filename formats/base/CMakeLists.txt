stbpf_library(base Threads::Threads)
