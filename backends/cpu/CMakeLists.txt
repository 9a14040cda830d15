find_package(dnnl 3 REQUIRED CONFIG)
find_package(hwy REQUIRED CONFIG)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_compile_options($<$<CONFIG:Release>:-O3>)

# oneDNN is loaded by the first call of one of its functions: see onednn_import.hpp.
get_target_property(onednn_folders DNNL::dnnl INTERFACE_INCLUDE_DIRECTORIES)
set(imports "")
foreach(header dnnl.h dnnl_common.h)
  find_file(path oneapi/dnnl/${header} PATHS ${onednn_folders} NO_DEFAULT_PATH NO_CACHE)
  if(path)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(READ "${path}" declarations)
    string(REGEX MATCHALL "DNNL_API[ \n*]+dnnl_[a-z0-9_]+\\(" functions "${declarations}")
    list(TRANSFORM functions REPLACE ".*(dnnl_[a-z0-9_]+).*"
      "#define \\1(...) TENON_ONEDNN(\\1)(__VA_ARGS__)\n")
    string(APPEND imports ${functions})
  endif()
  unset(path)
endforeach()
file(CONFIGURE OUTPUT onednn_functions.hpp CONTENT "@imports@" @ONLY)

add_library(tenon_onednn MODULE onednn_module.cpp)
target_link_libraries(tenon_onednn PRIVATE tenon_headers DNNL::dnnl)
tenon_export_only(tenon_onednn tenon_onednn_version)
tenon_ship(tenon_onednn lib/tenon)

# Everything but the entry point, so that tests can link it too.
tenon_glob_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/(plugin|onednn_module)\\.cpp$")
add_library(tenon_cpu_kernels STATIC ${sources})
set_target_properties(tenon_cpu_kernels PROPERTIES COMPILE_WARNING_AS_ERROR ${TENON_WERROR})
# A file with vector code includes itself once for each instruction set, so it must stand alone.
foreach(source IN LISTS sources)
  file(STRINGS "${source}" vector_code REGEX "hwy/foreach_target.h")
  if(vector_code)
    set_source_files_properties("${source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endforeach()
target_include_directories(tenon_cpu_kernels PUBLIC . ..)
target_include_directories(tenon_cpu_kernels SYSTEM
  PUBLIC ${onednn_folders} "${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(tenon_cpu_kernels tenon_onednn)
target_link_libraries(tenon_cpu_kernels
  PUBLIC tenon_headers hwy::hwy Threads::Threads
  PRIVATE OpenMP::OpenMP_CXX fmt::fmt ${CMAKE_DL_LIBS})
# On x86 that leaves AVX-512, AVX2 and SSE2. The others would add size and no speed.
# Vectors of unknown length cannot be kept in arrays.
target_compile_definitions(tenon_cpu_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|(HWY_AVX3-1)|HWY_ALL_SVE|HWY_RVV)")

tenon_add_plugin(tenon_cpu FOLDER lib/tenon/backends SOURCES plugin.cpp LIBRARIES tenon_cpu_kernels)
target_compile_definitions(tenon_cpu PRIVATE TENON_VERSION="${PROJECT_VERSION}")
