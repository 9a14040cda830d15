tenon_glob_sources(sources .)
# The library hides the arena's packer and the graph of tasks.
set(passes "${PROJECT_SOURCE_DIR}/core/src/compiler/passes")
tenon_add_tests(passes ${sources} "${passes}/memory.cpp" "${passes}/task_graph.cpp")
target_include_directories(tenon_passes_tests PRIVATE "${PROJECT_SOURCE_DIR}/core/src")
