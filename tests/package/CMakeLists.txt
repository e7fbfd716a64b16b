# The main job, done from outside the checkout by each thing that is shipped.

function(stbpf_package_test name)
  add_test(NAME package_${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${name} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(package_${name} PROPERTIES LABELS package RUN_SERIAL ON)
endfunction()

stbpf_package_test(install)
stbpf_package_test(deb)
stbpf_package_test(tarball)
if(EXISTS ${PROJECT_SOURCE_DIR}/.git)
  stbpf_package_test(clone)
endif()
