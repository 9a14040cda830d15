tenon_add_tests(audit lower_bound_test.cpp
  "${PROJECT_SOURCE_DIR}/core/src/privacy/audit/lower_bound.cpp")
target_include_directories(tenon_audit_tests PRIVATE "${PROJECT_SOURCE_DIR}/core/src")
target_link_libraries(tenon_audit_tests PRIVATE Boost::headers)

tenon_add_plugin(tenon_test_leaky FOLDER tests/plugins SOURCES plugins/leaky.cpp FOR_TESTS
  LIBRARIES ${CMAKE_DL_LIBS})
target_include_directories(tenon_test_leaky PRIVATE ..)
install(TARGETS tenon_test_leaky DESTINATION tests/plugins COMPONENT tests EXCLUDE_FROM_ALL)
