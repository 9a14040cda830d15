# All but the entry point, so that the tests can link it too.
tenon_glob_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/plugin\\.cpp$")
add_library(tenon_report_writers STATIC ${sources})
set_target_properties(tenon_report_writers PROPERTIES COMPILE_WARNING_AS_ERROR ${TENON_WERROR})
target_include_directories(tenon_report_writers PUBLIC .)
target_compile_definitions(tenon_report_writers PUBLIC TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_report_writers PUBLIC
  tenon_headers fmt::fmt nlohmann_json::nlohmann_json Boost::headers PkgConfig::sodium)

tenon_add_plugin(tenon_reports FOLDER lib/tenon/plugins SOURCES plugin.cpp
  LIBRARIES tenon_report_writers)
