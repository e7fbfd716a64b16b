stbpf_unit_tests(symbols)
