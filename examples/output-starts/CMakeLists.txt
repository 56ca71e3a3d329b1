cmake_minimum_required(VERSION 3.20)
project(output-starts C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(output-starts output-starts.c)
