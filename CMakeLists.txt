cmake_minimum_required(VERSION 3.22)
project(penlight VERSION 0.1.0 LANGUAGES C CXX)

# docs/building.md describes the options. None of them depends on another.
option(PENLIGHT_TRAINING "Include autodiff, optimisers and the training API" ON)
option(PENLIGHT_JNI "Include the Java bindings in the shared library" OFF)
option(PENLIGHT_PYTHON "Build the Python extension" OFF)
option(PENLIGHT_CLI "Build the penlight command" ${PROJECT_IS_TOP_LEVEL})
option(PENLIGHT_TESTS "Build the C++ tests" OFF)
option(PENLIGHT_EXAMPLES "Build the C and C++ examples" OFF)
option(PENLIGHT_BENCHMARKS "Build the kernel benchmarks" OFF)
option(PENLIGHT_STATIC_RUNTIME "Link the C++ runtime in, and hide it" ON)
set(PENLIGHT_SELECTION "" CACHE STRING "Files that list the operators and kernels to keep")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Selection.cmake)

add_subdirectory(src)

function(penlight_add_part option folder)
  if(${option} AND EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endfunction()

if(PENLIGHT_TESTS)
  enable_testing()
endif()
penlight_add_part(PENLIGHT_JNI java)
penlight_add_part(PENLIGHT_CLI cli)
penlight_add_part(PENLIGHT_PYTHON python)
penlight_add_part(PENLIGHT_TESTS tests)
penlight_add_part(PENLIGHT_EXAMPLES examples)
penlight_add_part(PENLIGHT_BENCHMARKS benchmarks)

penlight_make_self_contained(penlight penlight_cli _native)
include(cmake/Install.cmake)
