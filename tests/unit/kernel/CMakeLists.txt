stbpf_unit_tests(kernel)
