stbpf_unit_tests(exports nlohmann_json::nlohmann_json)
