cmake_minimum_required(VERSION 3.20)
project(report-brief C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(report-brief report-brief.c)
