tenon_glob_sources(sources .)
# The library hides these.
set(hidden privacy/noise/noise.cpp privacy/noise/random_stream.cpp privacy/noise/tables.cpp)
list(TRANSFORM hidden PREPEND "${PROJECT_SOURCE_DIR}/core/src/")
tenon_add_tests(noise ${sources} ${hidden})
target_include_directories(tenon_noise_tests PRIVATE "${PROJECT_SOURCE_DIR}/core/src")
target_link_libraries(tenon_noise_tests PRIVATE Boost::headers PkgConfig::sodium)
