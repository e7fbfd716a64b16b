stbpf_unit_tests(schema)
