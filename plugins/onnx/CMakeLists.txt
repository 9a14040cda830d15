tenon_glob_sources(sources .)
tenon_add_plugin(tenon_onnx FOLDER lib/tenon/plugins SOURCES ${sources}
  LIBRARIES nlohmann_json::nlohmann_json)
target_compile_definitions(tenon_onnx PRIVATE TENON_VERSION="${PROJECT_VERSION}")
