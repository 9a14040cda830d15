cmake_minimum_required(VERSION 3.20)
project(mish LANGUAGES CXX)

# Without a CUDA compiler, a GPU runs the op's decomposition.
include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75 80 90)
  endif()
  enable_language(CUDA)
  add_compile_definitions(MISH_CUDA)
  set(cuda_sources kernels.cu)
endif()

find_package(tenon 1.0 REQUIRED)
tenon_add_plugin(mish mish.cpp ${cuda_sources})
