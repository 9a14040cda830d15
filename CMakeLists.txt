cmake_minimum_required(VERSION 3.25)
project(Tenon VERSION 1.1.0 LANGUAGES C CXX)

option(TENON_WERROR "Treat warnings in the product's source as errors" OFF)
option(TENON_BUILD_TESTS "Build the tests" ON)
option(TENON_CUDA "Build the CUDA backend where a toolkit with cuDNN is found" ON)
option(TENON_INSTALL_LIBRARIES "Install copies of the libraries that are not the system's" ON)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Settings)
include(Targets)
include(PrivateLibraries)
include(Dependencies)

# Everything but the tests.
add_custom_target(tenon_product)

add_subdirectory(core)
file(GLOB parts CONFIGURE_DEPENDS
  backends/*/CMakeLists.txt plugins/*/CMakeLists.txt apps/*/CMakeLists.txt)
# The examples are projects of their own, built against an installed Tenon.
list(FILTER parts EXCLUDE REGEX "/plugins/example/CMakeLists.txt$")
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()

if(TENON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(Unity)
include(Install)
include(Sdk)
