cmake_minimum_required(VERSION 3.20)
project(output-csv C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(output-csv output-csv.c)
