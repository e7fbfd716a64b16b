cmake_minimum_required(VERSION 3.25)
project(consumer C CXX)

find_package(stbpf REQUIRED)
stbpf_add_program(greet greet.bpf.c FLAGS -DPUNCTUATION="!")
stbpf_add_program(greet_raw greet.bpf.c MODE raw)
