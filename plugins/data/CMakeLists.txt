find_package(libdeflate REQUIRED CONFIG)
find_package(ZLIB REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(LibArchive REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET libpng libjpeg libexif libwebp libtiff-4>=4.5)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET icu-uc)
find_package(FastFloat REQUIRED CONFIG)
find_package(simdjson REQUIRED CONFIG)
find_library(DUCKDB_LIBRARY duckdb REQUIRED)
# The C library has iconv too, but GNU's header needs GNU's library.
find_library(ICONV_LIBRARY NAMES iconv c REQUIRED)

# The readers of tables, which the fuzz targets link too.
file(GLOB shared CONFIGURE_DEPENDS
  tables/*.cpp discretion.cpp parallel.cpp stored_file.cpp text/record.cpp text/text_file.cpp)
add_library(tenon_tables STATIC ${shared})
set_target_properties(tenon_tables PROPERTIES COMPILE_WARNING_AS_ERROR ${TENON_WERROR})
target_include_directories(tenon_tables PUBLIC .)
target_link_libraries(tenon_tables PUBLIC tenon_headers fmt::fmt Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE libdeflate::libdeflate_shared FastFloat::fast_float simdjson::simdjson PkgConfig::unicode
    "${ICONV_LIBRARY}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp arrays/*.cpp augment/*.cpp images/*.cpp text/*.cpp
  tokenizer/*.cpp typed/*.cpp)
list(REMOVE_ITEM sources ${shared})
tenon_add_plugin(tenon_data FOLDER lib/tenon/plugins SOURCES ${sources}
  LIBRARIES tenon_tables libdeflate::libdeflate_shared ZLIB::ZLIB nlohmann_json::nlohmann_json
    PkgConfig::sodium PkgConfig::unicode Threads::Threads ${CMAKE_DL_LIBS})

target_compile_definitions(tenon_data PRIVATE TENON_VERSION="${PROJECT_VERSION}")

add_library(tenon_parquet MODULE parquet/query.cpp)
target_include_directories(tenon_parquet PRIVATE .)
target_link_libraries(tenon_parquet PRIVATE "${DUCKDB_LIBRARY}")
tenon_export_only(tenon_parquet tenon_query)
tenon_ship(tenon_parquet lib/tenon)

tenon_glob_sources(sources download)
add_library(tenon_download MODULE ${sources})
target_include_directories(tenon_download PRIVATE .)
target_link_libraries(tenon_download PRIVATE
  fmt::fmt CURL::libcurl LibArchive::LibArchive PkgConfig::sodium)
tenon_export_only(tenon_download "tenon_download*")
tenon_ship(tenon_download lib/tenon)

tenon_glob_sources(sources decode)
add_library(tenon_decode MODULE ${sources})
target_include_directories(tenon_decode PRIVATE .)
target_link_libraries(tenon_decode PRIVATE fmt::fmt PkgConfig::codecs LibArchive::LibArchive)
tenon_export_only(tenon_decode tenon_decoders)
tenon_ship(tenon_decode lib/tenon)

add_library(tenon_words MODULE words/words.cpp)
target_include_directories(tenon_words PRIVATE .)
target_link_libraries(tenon_words PRIVATE PkgConfig::icu)
tenon_export_only(tenon_words tenon_find_words)
tenon_ship(tenon_words lib/tenon)

tenon_ship_files(tenon_samples share/tenon/samples/mnist samples/mnist/*)
