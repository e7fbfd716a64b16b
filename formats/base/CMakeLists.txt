stbpf_library(base fmt::fmt-header-only Threads::Threads)
