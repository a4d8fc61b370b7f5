# ./dev check PART...: the checks that need builds of their own.
source "$(dirname "$0")/lib/common.sh"

# packaging_tests FILE... runs tests/packaging/test_FILE.py.
packaging_tests() {
  local files=("${@/#/tests/packaging/test_}")
  use_environment
  python -m pytest "${files[@]/%/.py}"
}

need_sanitizers() {
  need cmake:cmake ninja:ninja-build clang++-19:clang-19 ld.lld-19:lld-19 llvm-symbolizer-19:llvm-19
  need "$(clang-19 -print-resource-dir)/include/sanitizer/asan_interface.h:libclang-rt-19-dev"
}

check_sanitizers() {
  need_sanitizers
  build sanitize test_programs
  UBSAN_OPTIONS=print_stacktrace=1 run_ctest sanitize
}

check_threads() {
  need_sanitizers
  build threads api_test core_test
  # ThreadSanitizer does not report aligned allocations to the tests that count them.
  GTEST_FILTER='-Memory.*' run_ctest threads --tests-regex '^(api|core)$'
}

# Each fuzzer runs for PENLIGHT_FUZZ_SECONDS. Its corpus and the files that it fails on stay in .dev/.
check_fuzz() {
  local name
  need_sanitizers
  build fuzz fuzz_model fuzz_tensors fuzz_data
  for name in model tensors data; do
    mkdir -p "$state/fuzz/$name"
    ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=512 \
      "build/fuzz/tests/fuzz/fuzz_$name" -max_total_time="${PENLIGHT_FUZZ_SECONDS:-900}" \
      -timeout=30 -malloc_limit_mb=100000000 -artifact_prefix="$state/fuzz/$name-" \
      "$state/fuzz/$name" tests/data
  done
}

check_endurance() {
  build_host fuzz_test
  (ulimit -v 2000000 && PENLIGHT_DAMAGED_FILES=10000 timeout 1800 build/dev/tests/fuzz/fuzz_test)
  python -m pytest tests/python --full-length -m endurance
}

check_packages() {
  build_jni
  bash tools/dist.sh wheel jar
  packaging_tests aar dependencies installed layers wheel
}

check_options() {
  need_compiler
  need_java
  packaging_tests options
}

create_executorch_environment() {
  say "installing the newest executorch, with the PyTorch that it pins, into .dev/executorch"
  "$python" -m venv --clear "$state/executorch"
  quietly "$state/executorch/bin/python" -m pip install --no-compile executorch torchvision pytest
}

# Exports the tests' .pte files afresh and tests those, then ExecuTorch's own examples.
check_executorch() {
  local peer=$state/executorch/bin/python tests=tests/python/executorch files=$root/build/executorch
  build_host
  exclusively once executorch "$python" create_executorch_environment
  "$peer" $tests/pte_export.py "$files"
  PENLIGHT_PTE_FOLDER=$files "$peer" -m pytest $tests/test_pt*.py $tests/peer_checks.py
}

check_android() {
  bash examples/android/check/run.sh
}

check_arm() {
  need qemu-aarch64:qemu-user
  need_java
  build_host
  build_aarch64
  # qemu 7.2 itself aborts when a forked child starts a thread.
  local -x GTEST_FILTER='-*InAForkedChild'
  # The oldest phones have NEON alone; the newest have every extension, and 16 KB pages.
  QEMU_CPU=cortex-a53 run_ctest linux-aarch64
  QEMU_CPU=cortex-a76 QEMU_PAGESIZE=16384 run_ctest linux-aarch64
  QEMU_CPU=max run_ctest linux-aarch64

  use_sysroot armhf
  build linux-armv7 core_test formats_test xor_cpp
  run_ctest linux-armv7 --tests-regex '^(core|formats)$'
  exclusively once android-jni arm64 \
    unpack_packages "$state/android-jni" arm64 android-libnativehelper-dev
  maven --quiet --projects core test-compile
  packaging_tests arm
}

parts="sanitizers threads fuzz endurance packages options executorch android arm"
(( $# )) || die "usage: ./dev check PART...; the parts are $parts"
cd "$root"
run_parts check "$parts" "$@"
