cmake_minimum_required(VERSION 3.22)
project(xor_c LANGUAGES C)

if(NOT TARGET penlight::penlight)
  find_package(penlight REQUIRED)
endif()

add_executable(xor_c xor.c)
target_link_libraries(xor_c PRIVATE penlight::penlight)
