# ./dev test [PART...]: builds everything and runs the tests.
source "$(dirname "$0")/lib/common.sh"

test_cpp() {
  run_ctest dev
}

test_python() {
  python -m pytest
}

cd "$root"
use_fashion_mnist
build_host all
run_parts test "cpp python" "$@"
