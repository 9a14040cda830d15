foreach(name odd_layers sequence_layers)
  tenon_add_plugin(tenon_test_${name} FOLDER tests/plugins SOURCES ${name}.cpp FOR_TESTS)
  install(TARGETS tenon_test_${name} DESTINATION tests/plugins COMPONENT tests EXCLUDE_FROM_ALL)
endforeach()
