cmake_minimum_required(VERSION 3.20)
project(command-total C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(command-total command-total.c)
