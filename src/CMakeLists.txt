# One static library for each folder, and the shared library over them all.

find_package(Threads REQUIRED)
penlight_require(flatbuffers highway rapidjson)

configure_file(${PROJECT_SOURCE_DIR}/cmake/build_config.h.in generated/build_config.h)
penlight_write_selection(generated/selection.inc)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")

# penlight_layer(FOLDER LEVEL DEPENDENCY...) defines the library penlight_FOLDER.
function(penlight_layer folder level)
  penlight_glob(sources ${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/kernels/simd/")
  add_library(penlight_${folder} STATIC EXCLUDE_FROM_ALL ${sources} ${PROJECT_BINARY_DIR}/src/empty.cpp)
  target_link_libraries(penlight_${folder} PUBLIC ${ARGN})
  penlight_optimize(penlight_${folder} ${level})
endfunction()

penlight_layer(core -O2 Threads::Threads)
target_include_directories(penlight_core PUBLIC
  ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/generated ${PROJECT_SOURCE_DIR}/include)

# Code that runs once for each plan is built for size; only kernels run in every step.
add_subdirectory(kernels)
penlight_layer(formats -Os penlight_core penlight::flatbuffers penlight::rapidjson)
penlight_layer(graph -Os penlight_core)
penlight_layer(aten -Os penlight_formats penlight_graph)
penlight_layer(passes -Os penlight_graph penlight_kernels)
penlight_layer(plan -Os penlight_passes)
penlight_layer(runtime -Os penlight_aten penlight_plan)
penlight_layer(api -Os penlight_runtime)
if(PENLIGHT_TRAINING)
  penlight_layer(autodiff -Os penlight_graph)
  penlight_layer(train -Os penlight_runtime penlight_autodiff)
  target_link_libraries(penlight_api PUBLIC penlight_train)
endif()

# What the front ends link: the library's code, with only the public headers in sight.
add_library(penlight_static INTERFACE)
add_library(penlight::static ALIAS penlight_static)
target_link_libraries(penlight_static INTERFACE $<LINK_ONLY:penlight_api>)
target_include_directories(penlight_static INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_library(penlight SHARED $<TARGET_OBJECTS:penlight_api>)
add_library(penlight::penlight ALIAS penlight)
target_link_libraries(penlight PRIVATE penlight_static)
target_include_directories(penlight PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(penlight PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
penlight_optimize(penlight -Os)
target_compile_features(penlight INTERFACE cxx_std_20)
if(NOT APPLE)
  target_link_options(penlight PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:--no-undefined)
endif()
