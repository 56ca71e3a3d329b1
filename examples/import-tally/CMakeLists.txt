cmake_minimum_required(VERSION 3.20)
project(import-tally C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(import-tally import-tally.c)
