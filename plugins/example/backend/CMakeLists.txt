cmake_minimum_required(VERSION 3.20)
project(plain LANGUAGES CXX)

find_package(tenon 1.0 REQUIRED)
tenon_add_plugin(plain plain.cpp loop.cpp)
