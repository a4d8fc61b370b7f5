cmake_minimum_required(VERSION 3.22)
project(xor_cpp LANGUAGES CXX)

if(NOT TARGET penlight::penlight)
  find_package(penlight REQUIRED)
endif()

add_executable(xor_cpp xor.cpp)
target_link_libraries(xor_cpp PRIVATE penlight::penlight)
