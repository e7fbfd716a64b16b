add_test(NAME stored_samples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-samples $<TARGET_FILE:stbpf>)
set_tests_properties(stored_samples PROPERTIES LABELS unit)
