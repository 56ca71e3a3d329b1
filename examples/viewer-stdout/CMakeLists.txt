cmake_minimum_required(VERSION 3.20)
project(viewer-stdout C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(viewer-stdout viewer-stdout.c)
