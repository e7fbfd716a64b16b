stbpf_library(schema stbpf_base nlohmann_json::nlohmann_json)
