cmake_minimum_required(VERSION 3.25)
project(marks C)

find_package(stbpf REQUIRED)
add_executable(hello hello.c)
target_link_libraries(hello PRIVATE stbpf::${LIBRARY} -static)
