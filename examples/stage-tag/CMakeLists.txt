cmake_minimum_required(VERSION 3.20)
project(stage-tag C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(stage-tag stage-tag.c)
