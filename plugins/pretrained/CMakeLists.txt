add_subdirectory(hub)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tenon_add_plugin(tenon_pretrained FOLDER lib/tenon/plugins SOURCES ${sources}
  LIBRARIES tenon_hub fmt::fmt nlohmann_json::nlohmann_json PkgConfig::sodium)
target_compile_definitions(tenon_pretrained PRIVATE TENON_VERSION="${PROJECT_VERSION}")
