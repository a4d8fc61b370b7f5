# simd/micro_kernels.cpp is compiled once for each of the sets that sets.cpp chooses from.

function(penlight_integer_set name)
  set(target penlight_integer_${name})
  add_library(${target} OBJECT EXCLUDE_FROM_ALL simd/micro_kernels.cpp)
  target_link_libraries(${target} PRIVATE penlight_core penlight::highway)
  target_compile_definitions(${target} PRIVATE
    PENLIGHT_KERNEL_SET=${name} HWY_HEADER_ONLY HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
  # Not every set can fuse a product with a sum, and all must give the same bits.
  target_compile_options(${target} PRIVATE -ffp-contract=off ${ARGN})
  penlight_optimize(${target} -O2)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Debug>:-O1>)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_sources(penlight_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  penlight_integer_set(sse4 -msse4.2)
  penlight_integer_set(avx2 ${avx2_flags})
  penlight_integer_set(avxvnni ${avx2_flags} -mavxvnni)
  penlight_integer_set(avx512vnni
    ${avx2_flags} -mavx512f -mavx512bw -mavx512cd -mavx512dq -mavx512vl -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  penlight_integer_set(neon)
  penlight_integer_set(dotprod -march=armv8.2-a+dotprod -DPENLIGHT_DOTPROD)
  penlight_integer_set(i8mm -march=armv8.2-a+dotprod+i8mm -DPENLIGHT_I8MM)
else()
  penlight_integer_set(neon -mfpu=neon-vfpv4)
endif()
