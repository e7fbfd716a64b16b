include(CMakeFindDependencyMacro)
find_dependency(Threads)

include(${CMAKE_CURRENT_LIST_DIR}/stbpf-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/stbpf-programs.cmake)
