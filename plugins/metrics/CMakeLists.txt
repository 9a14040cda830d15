tenon_glob_sources(sources .)
tenon_add_plugin(tenon_metrics FOLDER lib/tenon/plugins SOURCES ${sources})
target_compile_definitions(tenon_metrics PRIVATE TENON_VERSION="${PROJECT_VERSION}")
