stbpf_unit_tests(unwind)
