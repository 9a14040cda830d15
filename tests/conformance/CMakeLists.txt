file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tenon_add_tests(conformance ${sources})
target_link_libraries(tenon_conformance_tests PRIVATE tenon_cpu_kernels)
# For the layout of a device, whose kernels some tests hide.
target_include_directories(tenon_conformance_tests PRIVATE "${PROJECT_SOURCE_DIR}/core/src")

tenon_add_plugin(tenon_faulty FOR_TESTS FOLDER tests/conformance SOURCES plugins/faulty.cpp
  LIBRARIES ${CMAKE_DL_LIBS})
target_include_directories(tenon_faulty PRIVATE ..)
install(TARGETS tenon_faulty DESTINATION tests/conformance COMPONENT tests EXCLUDE_FROM_ALL)

# Cases small enough for the reference would otherwise never reach cuBLAS and cuDNN.
gtest_discover_tests(tenon_conformance_tests TEST_PREFIX conformance.libraries. NO_PRETTY_VALUES
  TEST_FILTER "*Ops.Matmul*cuda:*Ops.Convolutions*cuda" DISCOVERY_MODE PRE_TEST
  DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT ${test_seconds} ENVIRONMENT TENON_CUDA_LIBRARIES=1)
