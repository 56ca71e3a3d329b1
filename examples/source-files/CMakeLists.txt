cmake_minimum_required(VERSION 3.20)
project(source-files C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(source-files source-files.c)
