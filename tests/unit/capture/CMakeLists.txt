stbpf_unit_tests(capture stbpf_merge)
target_sources(unit_capture PRIVATE writer/writer.c)
