stbpf_unit_tests(trace)
