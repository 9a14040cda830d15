# Builds all the examples. Each folder is a whole project too, to be copied and changed.
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=TENON_ROOT && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(examples LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# One folder, to be named in TENON_PLUGIN_PATH.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/plugins")

add_subdirectory(layer)
add_subdirectory(optimizer)
add_subdirectory(clusterer)
add_subdirectory(op)
add_subdirectory(backend)
add_subdirectory(report)
add_subdirectory(pair)
