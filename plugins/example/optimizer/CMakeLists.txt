cmake_minimum_required(VERSION 3.20)
project(adagrad LANGUAGES C)

find_package(tenon 1.0 REQUIRED)
tenon_add_plugin(adagrad adagrad.c)
set_target_properties(adagrad PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
