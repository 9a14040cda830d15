tenon_add_tests(ranks division_test.cpp "${PROJECT_SOURCE_DIR}/core/src/runtime/ranks/division.cpp")
target_include_directories(tenon_ranks_tests PRIVATE "${PROJECT_SOURCE_DIR}/core/src")

if(NOT TARGET tenon_nccl)
  return()
endif()

# One file is the backend, the driver and NCCL, so that the three share their streams.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
add_library(tenon_mock_gpu MODULE mock_backend.cpp mock_libraries.cpp)
target_include_directories(tenon_mock_gpu PRIVATE ..)
target_link_libraries(tenon_mock_gpu PRIVATE
  tenon_headers tenon_nccl_headers MPI::MPI_CXX ${CMAKE_DL_LIBS})
target_link_options(tenon_mock_gpu PRIVATE LINKER:--enable-new-dtags)
tenon_place(tenon_mock_gpu tests/ranks)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/tests/ranks")
foreach(name libcuda.so.1 libnccl.so.2)
  file(CREATE_LINK libtenon_mock_gpu.so "${PROJECT_BINARY_DIR}/tests/ranks/${name}" SYMBOLIC)
endforeach()
