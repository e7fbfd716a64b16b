cmake_minimum_required(VERSION 3.25)
project(sum_field CXX)

find_package(stbpf REQUIRED)

add_executable(sum_field sum_field.cpp)
target_link_libraries(sum_field PRIVATE stbpf::reader)
