cmake_minimum_required(VERSION 3.20)
project(locate-by-id C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(locate-by-id locate-by-id.c)
