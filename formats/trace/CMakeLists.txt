stbpf_library(trace stbpf_merge stbpf_render stbpf_symbols archive::zstd archive::xxhash)
target_link_libraries(stbpf_trace PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
