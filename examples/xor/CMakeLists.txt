cmake_minimum_required(VERSION 3.22)
project(xor_pte LANGUAGES CXX)

if(NOT TARGET penlight::penlight)
  find_package(penlight REQUIRED)
endif()

add_executable(xor_pte xor_pte.cpp)
target_link_libraries(xor_pte PRIVATE penlight::penlight)

if(PENLIGHT_TESTS)
  set(files ${CMAKE_SOURCE_DIR}/tests/data/formats/executorch)
  add_test(NAME xor_pte COMMAND xor_pte ${files}/xor.pte)
  add_test(NAME xor_pte_with_ptd COMMAND xor_pte ${files}/xor_ext.pte ${files}/xor_ext.ptd)
endif()
