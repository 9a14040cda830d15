cmake_minimum_required(VERSION 3.20)
project(pair LANGUAGES CXX)

find_package(tenon 1.1 REQUIRED)
tenon_add_plugin(pair pair.cpp)
