stbpf_unit_tests(merge)
