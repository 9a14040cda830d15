tenon_glob_sources(sources .)
# The library hides these.
set(hidden base/file.cpp base/shared_file.cpp
  recipe/names.cpp training/folder/best.cpp training/folder/checkpoint.cpp base/run_files/records.cpp)
list(TRANSFORM hidden PREPEND "${PROJECT_SOURCE_DIR}/core/src/")
tenon_add_tests(checkpoints ${sources} ${hidden})
target_include_directories(tenon_checkpoints_tests PRIVATE "${PROJECT_SOURCE_DIR}/core/src")
target_link_libraries(tenon_checkpoints_tests PRIVATE PkgConfig::sodium)
