# ./dev lint [PART...]: checks the sources and changes none of them.
source "$(dirname "$0")/lib/common.sh"

lint_format() {
  clang_format --dry-run --Werror
  ruff format --check
}

lint_python() {
  ruff check
  mypy
}

lint_layers() {
  python tools/check_layers.py .
}

# Most of clang-tidy's time goes to the standard headers, so it reads each folder as one file.
lint_tidy() {
  need cmake:cmake ninja:ninja-build clang++-19:clang-19 clang-tidy-19:clang-tidy-19
  quietly cmake --preset tidy -DPython_EXECUTABLE="$python"
  python tools/run_tidy.py --program clang-tidy-19 --jobs "$jobs" build/tidy
}

cd "$root"
use_environment
run_parts lint "format python layers tidy" "$@"
