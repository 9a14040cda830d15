add_subdirectory(hub)

# From a folder's JSON files to a recipe, which the fuzz targets link too.
file(GLOB shared CONFIGURE_DEPENDS config.cpp families.cpp model.cpp processing.cpp recipe.cpp)
add_library(tenon_families STATIC ${shared})
set_target_properties(tenon_families PROPERTIES COMPILE_WARNING_AS_ERROR ${TENON_WERROR})
target_include_directories(tenon_families PUBLIC .)
target_link_libraries(tenon_families PUBLIC tenon_headers fmt::fmt nlohmann_json::nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${shared})
tenon_add_plugin(tenon_pretrained FOLDER lib/tenon/plugins SOURCES ${sources}
  LIBRARIES tenon_families tenon_hub PkgConfig::sodium)
target_compile_definitions(tenon_pretrained PRIVATE TENON_VERSION="${PROJECT_VERSION}")
