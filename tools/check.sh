# ./dev check PART...: the checks that need builds of their own.
source "$(dirname "$0")/lib/common.sh"

# packaging_tests FILE... runs tests/packaging/test_FILE.py.
packaging_tests() {
  local files=("${@/#/tests/packaging/test_}")
  use_environment
  python -m pytest "${files[@]/%/.py}"
}

check_sanitizers() {
  need cmake:cmake ninja:ninja-build clang++-19:clang-19 ld.lld-19:lld-19 llvm-symbolizer-19:llvm-19
  need "$(clang-19 -print-resource-dir)/include/sanitizer/asan_interface.h:libclang-rt-19-dev"
  build sanitize
  UBSAN_OPTIONS=print_stacktrace=1 run_ctest sanitize
}

check_packages() {
  build_host penlight
  bash tools/dist.sh wheel
  packaging_tests dependencies installed layers wheel
}

check_options() {
  build_host
  packaging_tests options
}

check_arm() {
  need qemu-aarch64:qemu-user
  build_host
  build_aarch64
  # The oldest phones have NEON alone; the newest have every extension, and 16 KB pages.
  QEMU_CPU=cortex-a53 run_ctest linux-aarch64
  QEMU_CPU=cortex-a76 QEMU_PAGESIZE=16384 run_ctest linux-aarch64
  QEMU_CPU=max run_ctest linux-aarch64

  use_sysroot armhf
  build linux-armv7 core_test formats_test xor_cpp
  run_ctest linux-armv7 --tests-regex '^(core|formats)$'
  exclusively once android-jni 1 unpack_packages "$state/android-jni" arm64 android-libnativehelper-dev
  packaging_tests arm
}

(( $# )) || die "usage: ./dev check PART...; the parts are sanitizers, packages, options and arm"
cd "$root"
run_parts check "sanitizers packages options arm" "$@"
