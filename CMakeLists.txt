cmake_minimum_required(VERSION 3.25)
project(stbpf VERSION 0.1.0 LANGUAGES C CXX ASM
        DESCRIPTION "A tracer that runs precompiled BPF programs")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(STBPF_TESTS "Build the tests and benchmarks" ON)
option(STBPF_WERROR "Treat compiler warnings as errors" ON)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Dependencies)
include(Targets)
include(Bpf)

add_subdirectory(bpf)
add_subdirectory(formats)
add_subdirectory(loader)
if(STBPF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
