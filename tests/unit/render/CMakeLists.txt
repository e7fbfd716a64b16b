find_package(EXPAT REQUIRED)

stbpf_unit_tests(render EXPAT::EXPAT)
