cmake_minimum_required(VERSION 3.20)
project(unwind-chain C)
set(CMAKE_C_STANDARD 11)

find_package(profcore REQUIRED)
profcore_add_plugin(unwind-chain unwind-chain.c)
