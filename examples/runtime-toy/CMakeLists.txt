cmake_minimum_required(VERSION 3.20)
project(runtime-toy C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(runtime-toy runtime-toy.c)

add_executable(toy toy.c)
set_target_properties(toy PROPERTIES ENABLE_EXPORTS ON)
