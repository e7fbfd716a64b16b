stbpf_unit_tests(base)
