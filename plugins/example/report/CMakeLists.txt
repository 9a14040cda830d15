cmake_minimum_required(VERSION 3.20)
project(text_files LANGUAGES CXX)

find_package(tenon 1.1 REQUIRED)
tenon_add_plugin(text_files text_files.cpp)
