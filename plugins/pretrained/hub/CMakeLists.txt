tenon_glob_sources(sources .)
add_library(tenon_hub STATIC ${sources})
set_target_properties(tenon_hub PROPERTIES COMPILE_WARNING_AS_ERROR ${TENON_WERROR})
target_include_directories(tenon_hub PUBLIC ..)
target_link_libraries(tenon_hub PUBLIC tenon_headers PRIVATE
  Boost::headers fmt::fmt nlohmann_json::nlohmann_json PkgConfig::sodium ${CMAKE_DL_LIBS})
