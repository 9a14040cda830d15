tenon_ship_files(tenon_recipes share/tenon/recipes ../recipes/*.toml)

tenon_glob_sources(sources .)
if(NOT sources OR NOT TARGET tenon_core)
  return()
endif()

# The tests use the conformance kit's cases and reference too.
tenon_glob_sources(kit check)
list(FILTER kit EXCLUDE REGEX "/(command|report)\\.cpp$")
list(REMOVE_ITEM sources ${kit})
add_library(tenon_conformance STATIC ${kit})
set_target_properties(tenon_conformance PROPERTIES COMPILE_WARNING_AS_ERROR ${TENON_WERROR})
target_include_directories(tenon_conformance PUBLIC .)
target_link_libraries(tenon_conformance
  PUBLIC tenon_core PRIVATE tenon_toml fmt::fmt PkgConfig::sodium)

add_executable(tenon ${sources})
target_link_libraries(tenon PRIVATE
  tenon_conformance tenon_report_writers Boost::program_options nlohmann_json::nlohmann_json fmt::fmt)
add_dependencies(tenon tenon_recipes)
tenon_ship(tenon bin)
