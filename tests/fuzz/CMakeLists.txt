# The targets of the fuzzers; a test that replays seeded damage on them; and, in the `fuzz` preset,
# the libFuzzer programs.

add_library(fuzz_targets STATIC damage.cpp library.cpp)
target_link_libraries(fuzz_targets PUBLIC test_support penlight::complete)
set(fuzz_programs model tensors)
if(TARGET penlight_data)
  target_sources(fuzz_targets PRIVATE data.cpp)
  target_link_libraries(fuzz_targets PRIVATE penlight_data)
  target_compile_definitions(fuzz_targets PUBLIC PENLIGHT_FUZZ_DATA)
  list(APPEND fuzz_programs data)
endif()

add_executable(fuzz_test replay_test.cpp)
target_link_libraries(fuzz_test PRIVATE fuzz_targets)
penlight_optimize(fuzz_targets -O0)
penlight_optimize(fuzz_test -O0)
add_dependencies(test_programs fuzz_test)
add_test(NAME fuzz COMMAND fuzz_test)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  foreach(name ${fuzz_programs})
    add_executable(fuzz_${name} libfuzzer.cpp)
    target_compile_definitions(fuzz_${name} PRIVATE PENLIGHT_FUZZ_TARGET=use_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_targets)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
