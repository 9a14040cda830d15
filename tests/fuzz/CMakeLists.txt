option(TENON_LIBFUZZER "Link the fuzz targets with libFuzzer, as tests/fuzz/run does" OFF)
mark_as_advanced(TENON_LIBFUZZER)

find_package(libdeflate REQUIRED CONFIG)
find_package(LibArchive REQUIRED)

# The core and the download module hide their readers.
set(core "${PROJECT_SOURCE_DIR}/core/src")
file(GLOB targets CONFIGURE_DEPENDS *target*.cpp)
add_library(tenon_fuzz_targets STATIC ${targets} ../data/fixtures.cpp ../data/test_host.cpp
  "${core}/base/file.cpp" "${core}/base/safetensors.cpp" "${core}/recipe/graph_file.cpp"
  "${core}/training/folder/checkpoint.cpp" "${core}/base/run_files/records.cpp"
  "${PROJECT_SOURCE_DIR}/plugins/data/download/unpack.cpp"
  "${PROJECT_SOURCE_DIR}/plugins/data/arrays/vecs.cpp")
target_include_directories(tenon_fuzz_targets PUBLIC .. "${core}")
target_link_libraries(tenon_fuzz_targets PUBLIC
  tenon_hub tenon_tables tenon_families GTest::gtest nlohmann_json::nlohmann_json libdeflate::libdeflate_shared
  LibArchive::LibArchive PkgConfig::sodium Threads::Threads ${CMAKE_DL_LIBS})

# Every build compiles these, so that they are checked; only tests/fuzz/run can link them.
add_library(tenon_fuzz_entry OBJECT libfuzzer.cpp)
target_link_libraries(tenon_fuzz_entry PUBLIC tenon_fuzz_targets)
add_library(tenon_fuzz_mmap OBJECT mapped_tail.cpp)
target_link_options(tenon_fuzz_mmap INTERFACE LINKER:--wrap=mmap)

if(TENON_LIBFUZZER)
  add_executable(tenon_fuzzer)
  target_link_libraries(tenon_fuzzer PRIVATE tenon_fuzz_entry tenon_fuzz_mmap)
  target_link_options(tenon_fuzzer PRIVATE -fsanitize=fuzzer)
  tenon_place(tenon_fuzzer tests)
  # The sanitizers' functions are in the executable.
  foreach(module tenon_data tenon_decode tenon_parquet tenon_words)
    target_link_libraries(${module} PRIVATE tenon_fuzz_mmap -Wl,-z,undefs)
    add_dependencies(tenon_fuzzer ${module})
  endforeach()
else()
  tenon_add_tests(fuzz mutations_test.cpp)
  target_link_libraries(tenon_fuzz_tests PRIVATE tenon_fuzz_targets)
  add_dependencies(tenon_fuzz_tests tenon_data tenon_decode tenon_parquet tenon_words)
endif()
