tenon_glob_sources(sources .)
# The library hides the arena's packer.
tenon_add_tests(passes ${sources} "${PROJECT_SOURCE_DIR}/core/src/compiler/passes/memory.cpp")
target_include_directories(tenon_passes_tests PRIVATE "${PROJECT_SOURCE_DIR}/core/src")
