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

# Each reader is fuzzed for PENLIGHT_FUZZ_SECONDS. Its corpus and the files that it fails on stay in
# .dev/fuzz.
check_fuzz() {
  local reader folder=$state/fuzz
  need_sanitizers
  build_host
  build fuzz fuzzer
  mkdir -p "$folder"/{pt2,pte,delegate,ptd,safetensors,data}
  python tests/fuzz/operator_seeds.py "$folder/pt2"
  # A large allocation fails, as on a phone, and the readers must then give an error.
  local -x ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=128
  for reader in pt2 pte delegate ptd safetensors data; do
    say "fuzzing the $reader reader"
    PENLIGHT_FUZZ_READER=$reader UBSAN_OPTIONS=print_stacktrace=1 build/fuzz/tests/fuzz/fuzzer \
      -max_total_time="${PENLIGHT_FUZZ_SECONDS:-900}" -timeout=60 -malloc_limit_mb=100000000 \
      -max_len=100000 -mutate_depth=3 -entropic_scale_per_exec_time=1 -artifact_prefix="$folder/$reader-" \
      "$folder/$reader"
  done
}

check_endurance() {
  build_host fuzz_test
  use_fashion_mnist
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

flare_packages=(nvflare==2.9.0 flatbuffers==26.12.11 ruamel.yaml==0.19.1 tabulate==0.10.0)
# Only their exporter is needed, on the PyTorch that is already there.
flare_exporters=(executorch==1.4.1 torchao==0.18.0)

create_flare_environment() {
  local site='import site; print(site.getsitepackages()[0])' bin=$state/flare/bin
  say "installing NVIDIA FLARE into .dev/flare"
  "$python" -m venv --clear --without-pip "$state/flare"
  "$python" -c "$site" >"$("$bin/python" -c "$site")/penlight.pth"
  quietly "$bin/python" -m pip install --no-compile "${flare_packages[@]}"
  quietly "$bin/python" -m pip install --no-compile --no-deps "${flare_exporters[@]}"
}

federated_flare() {
  exclusively once flare "$python ${flare_packages[*]} ${flare_exporters[*]}" \
    create_flare_environment
  PATH=$state/flare/bin:$PATH \
    maven --quiet -Dtest=RealServerCheck -Dsurefire.failIfNoSpecifiedTests=false test
}

federated_flower() {
  python -m pytest tests/federated
}

# Both spend much of their time waiting for their servers, so they run side by side.
check_federated() {
  # Both start many Python processes, which should not each compile what they import.
  local -x PYTHONDONTWRITEBYTECODE='' PYTHONPYCACHEPREFIX=$state/bytecode
  build_jni
  use_fashion_mnist
  run_parts federated flare &
  trap wait EXIT
  run_parts federated flower
  wait $!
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

parts="sanitizers threads fuzz endurance packages options executorch android federated arm"
(( $# )) || die "usage: ./dev check PART...; the parts are $parts"
cd "$root"
run_parts check "$parts" "$@"
