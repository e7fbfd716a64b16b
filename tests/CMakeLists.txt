find_package(GTest REQUIRED)

stbpf_add_folders()
