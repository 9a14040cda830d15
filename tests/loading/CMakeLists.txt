tenon_add_tests(loading devices_test.cpp files_test.cpp registration_test.cpp tables_test.cpp)

# Each public C header must stand alone as strict C99.
file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/core/include/tenon/*.h")
add_library(tenon_c99_headers OBJECT)
foreach(header IN LISTS headers)
  cmake_path(GET header STEM name)
  file(CONFIGURE OUTPUT ${name}.c CONTENT "#include \"tenon/${name}.h\"\n")
  target_sources(tenon_c99_headers PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}.c")
endforeach()
target_compile_options(tenon_c99_headers PRIVATE -pedantic-errors -Wstrict-prototypes -Werror)
target_link_libraries(tenon_c99_headers PRIVATE tenon_headers)
add_dependencies(tenon_loading_tests tenon_c99_headers)

# It is linked against, but lies where the loader does not look.
add_library(tenon_test_absent SHARED plugins/no_entry.c)
target_link_libraries(tenon_test_absent PRIVATE tenon_headers)

foreach(name doubling failing needy no_entry)
  tenon_add_plugin(tenon_test_${name} FOLDER tests/plugins SOURCES plugins/${name}.c FOR_TESTS)
  add_dependencies(tenon_loading_tests tenon_test_${name})
  install(TARGETS tenon_test_${name} DESTINATION tests/plugins COMPONENT tests EXCLUDE_FROM_ALL)
endforeach()
target_link_libraries(tenon_test_needy PRIVATE tenon_test_absent)

foreach(toolkit 12 13)
  set(target tenon_test_toolkit${toolkit})
  tenon_add_plugin(${target} FOLDER tests/plugins SOURCES plugins/toolkit.c FOR_TESTS)
  target_compile_definitions(${target} PRIVATE TOOLKIT=${toolkit})
  install(TARGETS ${target} DESTINATION tests/plugins COMPONENT tests EXCLUDE_FROM_ALL)
endforeach()

add_library(tenon_test_no_flock MODULE plugins/no_flock.c)
target_link_libraries(tenon_test_no_flock PRIVATE tenon_headers)
tenon_place(tenon_test_no_flock tests/plugins)
install(TARGETS tenon_test_no_flock DESTINATION tests/plugins COMPONENT tests EXCLUDE_FROM_ALL)
