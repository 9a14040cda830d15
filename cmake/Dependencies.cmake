# Libraries that several folders use. A library with one user is found in that user's folder.

find_package(Threads REQUIRED)
find_package(dlpack REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(unicode REQUIRED IMPORTED_TARGET libutf8proc libpcre2-8)

# toml++ is packaged as headers. Compiling its parser once spares every file that includes it.
find_package(tomlplusplus 3.3 REQUIRED)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/toml.cpp"
  CONTENT "#define TOML_IMPLEMENTATION\n#include <toml++/toml.h>\n")
add_library(tenon_toml STATIC EXCLUDE_FROM_ALL "${PROJECT_BINARY_DIR}/toml.cpp")
target_compile_definitions(tenon_toml PUBLIC TOML_HEADER_ONLY=0)
target_link_libraries(tenon_toml PUBLIC tomlplusplus::tomlplusplus)
