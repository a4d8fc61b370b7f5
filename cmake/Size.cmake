# What makes the binaries for Linux and Android smaller. None of it slows a kernel.

if(APPLE OR WIN32)
  return()
endif()
set(release $<CONFIG:Release,MinSizeRel>)

# Unwind tables that are exact at calls, which is all that exceptions need, are a third smaller than
# those that are exact at every instruction.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("$<${release}:-fno-asynchronous-unwind-tables;-funwind-tables>")
endif()

# lld merges functions that have the same code, as many instances of a template do. Two functions
# may therefore have one address: never tell them apart by it. GNU ld cannot merge them.
# For 32-bit Arm, lld 18 and 19 crash on the address-significance tables of Debian's libc++.a.
include(CheckLinkerFlag)
if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  check_linker_flag(CXX LINKER:--icf=all PENLIGHT_LINKER_MERGES_FUNCTIONS)
endif()
if(PENLIGHT_LINKER_MERGES_FUNCTIONS)
  add_link_options($<${release}:LINKER:--icf=all>)
endif()

# Android's loader reads this packing from API 23 on. The tighter one, RELR, needs API 28.
if(ANDROID)
  add_link_options(LINKER:--pack-dyn-relocs=android)
endif()

function(_penlight_shrink_targets)
  # The library's copy of the C++ runtime is hidden, so an app's keeps its own demangler.
  if(PENLIGHT_STATIC_RUNTIME)
    target_sources(penlight PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/no_demangler.cpp)
  endif()

  # -Oz pays only together with link-time optimisation: alone, it leaves many small functions, each
  # with an unwind table. The objects also hold machine code, so that the tests link quickly.
  if(NOT PENLIGHT_LINKER_MERGES_FUNCTIONS OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang"
     OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 18)
    return()
  endif()
  # These take little of the time to compile a plan. A selective build gives up some speed in all
  # but the vector loops.
  set(layers aten autodiff train api_training jni language_training api_text api_text_training)
  if(PENLIGHT_SELECTION)
    list(APPEND layers formats graph passes plan runtime api language)
    penlight_optimize(penlight_kernels -Os)
  endif()
  foreach(layer ${layers})
    if(TARGET penlight_${layer})
      target_compile_options(penlight_${layer} PRIVATE "$<${release}:-Oz;-flto;-ffat-lto-objects>")
    endif()
  endforeach()
  target_link_options(penlight PRIVATE "$<${release}:-flto;-ffat-lto-objects>")
endfunction()

# The targets exist once the top folder has been read.
cmake_language(DEFER CALL _penlight_shrink_targets)
