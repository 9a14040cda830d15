# Finds a CUDA toolkit with cuDNN 9. Sets TENON_CUDA_MISSING to the reason when there is none.

set(TENON_CUDA_MISSING "")
if(NOT TENON_CUDA)
  set(TENON_CUDA_MISSING "TENON_CUDA is off")
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  set(TENON_CUDA_MISSING "no CUDA toolkit 12 or later was found (put its nvcc on PATH)")
  return()
endif()

# A conda compiler looks only in its own sysroot, so the system's folders are named outright.
set(roots
  ${CUDNN_ROOT} $ENV{CUDNN_ROOT} ${CUDAToolkit_INCLUDE_DIRS} "${CUDAToolkit_LIBRARY_DIR}/.." /usr)
find_path(CUDNN_INCLUDE_DIR cudnn_version.h HINTS ${roots}
  PATH_SUFFIXES include include/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
find_library(CUDNN_LIBRARY libcudnn.so.9 HINTS ${roots}
  PATH_SUFFIXES lib lib64 lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  set(TENON_CUDA_MISSING "cuDNN 9 was not found (set CUDNN_ROOT to its folder)")
  return()
endif()

set(TENON_CUDA_LIBRARY_DIRS)
foreach(library "${CUDA_cublas_LIBRARY}" "${CUDA_nvrtc_LIBRARY}" "${CUDNN_LIBRARY}")
  file(REAL_PATH "${library}" library)
  cmake_path(GET library PARENT_PATH folder)
  list(APPEND TENON_CUDA_LIBRARY_DIRS "${folder}")
endforeach()

# cuDNN's folder may be /usr/include, whose C library headers must not shadow the compiler's own.
file(GLOB headers "${CUDNN_INCLUDE_DIR}/cudnn*.h")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/cudnn")
foreach(header IN LISTS headers)
  cmake_path(GET header FILENAME name)
  file(CREATE_LINK "${header}" "${PROJECT_BINARY_DIR}/cudnn/${name}" SYMBOLIC)
endforeach()
add_library(tenon_cuda_headers INTERFACE)
target_include_directories(tenon_cuda_headers SYSTEM INTERFACE
  ${CUDAToolkit_INCLUDE_DIRS} "${PROJECT_BINARY_DIR}/cudnn")

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}" CACHE FILEPATH "CUDA compiler")
endif()
# CUDA 13 dropped the V100.
if(CUDAToolkit_VERSION_MAJOR LESS 13)
  set(oldest 70-real)
else()
  set(oldest 75-real)
endif()
set(CMAKE_CUDA_ARCHITECTURES ${oldest} 80 90a-real CACHE STRING "GPU architectures to compile for")
