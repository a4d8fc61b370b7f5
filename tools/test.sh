# ./dev test [PART...]: builds everything and runs the tests.
source "$(dirname "$0")/lib/common.sh"

test_cpp() {
  build_host all
  run_ctest dev
}

test_python() {
  build_jni
  python -m pytest
}

test_java() {
  build_jni
  maven test
}

cd "$root"
use_fashion_mnist
run_parts test "cpp python java" "$@"
