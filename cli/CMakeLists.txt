# The penlight command. Its readers of data are a library of their own, for the fuzzers.

penlight_require(cli11 stb zlib)

penlight_glob(data_sources data/*.cpp)
add_library(penlight_data STATIC EXCLUDE_FROM_ALL ${data_sources} files.cpp text.cpp)
target_include_directories(penlight_data PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(penlight_data PUBLIC penlight::static PRIVATE penlight::stb penlight::zlib)
penlight_optimize(penlight_data -O1)
# The one loop that runs for every number of every batch.
set_source_files_properties(data/conversion.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

if(NOT PENLIGHT_TRAINING)
  message(STATUS "The penlight command needs PENLIGHT_TRAINING, and is left out")
  return()
endif()

penlight_glob(command_sources commands/*.cpp)
add_executable(penlight_cli ${command_sources} json.cpp main.cpp)
set_target_properties(penlight_cli PROPERTIES OUTPUT_NAME penlight)
target_link_libraries(penlight_cli PRIVATE penlight_data penlight::cli11)
# Nothing here is hot, and CLI11 is slow to optimise.
penlight_optimize(penlight_cli -Og)
