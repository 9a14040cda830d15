tenon_add_tests(reports page_test.cpp projection_test.cpp registration_test.cpp)
target_link_libraries(tenon_reports_tests PRIVATE tenon_report_writers)

tenon_add_plugin(tenon_test_witness FOLDER tests/plugins SOURCES plugins/witness.cpp FOR_TESTS
  LIBRARIES nlohmann_json::nlohmann_json)
tenon_add_plugin(tenon_test_columns FOLDER tests/plugins SOURCES plugins/columns.cpp FOR_TESTS)
tenon_add_plugin(tenon_test_text_files FOLDER tests/plugins FOR_TESTS
  SOURCES "${PROJECT_SOURCE_DIR}/plugins/example/report/text_files.cpp")
install(TARGETS tenon_test_witness tenon_test_columns tenon_test_text_files
  DESTINATION tests/plugins COMPONENT tests EXCLUDE_FROM_ALL)
