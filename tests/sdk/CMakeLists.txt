# The examples are built here too: for the linters and sanitizers, and for machines with no compiler.

if(TARGET tenon_cuda)
  enable_language(CUDA)
  list(FILTER CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES EXCLUDE REGEX "/sysroot/")
endif()

foreach(kind layer optimizer clusterer op backend pair)
  set(target tenon_example_${kind})
  tenon_glob_sources(sources "${PROJECT_SOURCE_DIR}/plugins/example/${kind}")
  list(FILTER sources EXCLUDE REGEX "/CMakeFiles/")
  if(NOT TARGET tenon_cuda)
    list(FILTER sources EXCLUDE REGEX "\\.cu$")
  endif()
  tenon_add_plugin(${target} FOLDER tests/examples SOURCES ${sources} FOR_TESTS)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${TENON_WERROR})
  install(TARGETS ${target} DESTINATION tests/examples COMPONENT tests EXCLUDE_FROM_ALL)
endforeach()
if(TARGET tenon_cuda)
  target_compile_definitions(tenon_example_op PRIVATE MISH_CUDA)
endif()

tenon_add_plugin(tenon_test_faulty FOLDER tests/plugins SOURCES faulty.cpp FOR_TESTS
  LIBRARIES ${CMAKE_DL_LIBS})
install(TARGETS tenon_test_faulty DESTINATION tests/plugins COMPONENT tests EXCLUDE_FROM_ALL)

tenon_add_plugin(tenon_test_checked FOLDER tests/plugins SOURCES checked.cpp FOR_TESTS)
install(TARGETS tenon_test_checked DESTINATION tests/plugins COMPONENT tests EXCLUDE_FROM_ALL)
