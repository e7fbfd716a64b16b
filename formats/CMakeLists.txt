stbpf_add_folders()
