tenon_glob_sources(sources .)
tenon_add_plugin(tenon_onnx FOLDER lib/tenon/plugins SOURCES ${sources})
target_compile_definitions(tenon_onnx PRIVATE TENON_VERSION="${PROJECT_VERSION}")
