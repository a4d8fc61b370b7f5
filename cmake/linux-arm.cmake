# A toolchain for Arm Linux with the NDK's compiler and C++ library, clang and libc++, whose
# programs run under qemu. `./dev check arm` prepares the sysroot. What it builds links glibc, so
# it does not run on Android.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PENLIGHT_ARM)
if(PENLIGHT_ARM STREQUAL "arm64")
  set(CMAKE_SYSTEM_PROCESSOR aarch64)
  set(triple aarch64-linux-gnu)
  set(emulator qemu-aarch64)
else()
  set(CMAKE_SYSTEM_PROCESSOR armv7-a)
  set(triple armv7a-linux-gnueabihf)
  set(emulator qemu-arm)
endif()

set(CMAKE_SYSTEM_NAME Linux)
cmake_path(SET CMAKE_SYSROOT NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.dev/sysroot-${PENLIGHT_ARM})
set(CMAKE_CROSSCOMPILING_EMULATOR ${emulator} -L ${CMAKE_SYSROOT})
if(NOT PENLIGHT_ARM STREQUAL "arm64")
  # qemu 7.2 does not redirect statx, so the 32-bit loader takes this folder for missing.
  list(APPEND CMAKE_CROSSCOMPILING_EMULATOR -E LD_LIBRARY_PATH=${CMAKE_SYSROOT}/lib/arm-linux-gnueabihf)
endif()
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_C_COMPILER_TARGET ${triple})
set(CMAKE_CXX_COMPILER_TARGET ${triple})

set(llvm ${CMAKE_SYSROOT}/usr/lib/llvm-19)
set(CMAKE_CXX_FLAGS_INIT "-nostdinc++ -isystem ${llvm}/include/c++/v1")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-fuse-ld=lld -stdlib=libc++ -L${llvm}/lib -Wno-unused-command-line-argument")
endforeach()
