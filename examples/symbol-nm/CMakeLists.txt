cmake_minimum_required(VERSION 3.20)
project(symbol-nm CXX)
set(CMAKE_CXX_STANDARD 20)

find_package(profcore REQUIRED)
profcore_add_plugin(symbol-nm symbol-nm.cpp)
