# penlight_require(NAME...) defines the target penlight::NAME for each third-party library.

function(penlight_require)
  foreach(name ${ARGN})
    if(TARGET penlight::${name})
      continue()
    endif()
    add_library(penlight::${name} INTERFACE IMPORTED GLOBAL)
    if(name STREQUAL "zlib")
      find_package(ZLIB REQUIRED)
      target_link_libraries(penlight::zlib INTERFACE ${ZLIB_LIBRARIES})
    elseif(name STREQUAL "googletest")
      set(root /usr/src/googletest)
      add_library(penlight_googletest STATIC EXCLUDE_FROM_ALL ${root}/googletest/src/gtest-all.cc
        ${root}/googlemock/src/gmock-all.cc ${root}/googlemock/src/gmock_main.cc)
      target_include_directories(penlight_googletest SYSTEM
        PUBLIC ${root}/googletest/include ${root}/googlemock/include
        PRIVATE ${root}/googletest ${root}/googlemock)
      penlight_optimize(penlight_googletest -O0)
      target_link_libraries(penlight::googletest INTERFACE penlight_googletest)
    elseif(name STREQUAL "benchmark")
      find_package(benchmark CONFIG REQUIRED)
      target_link_libraries(penlight::benchmark INTERFACE benchmark::benchmark)
    else()
      find_path(PENLIGHT_HEADERS hwy/highway.h REQUIRED)
      target_include_directories(penlight::${name} INTERFACE ${PENLIGHT_HEADERS})
    endif()
  endforeach()
endfunction()
