# ./dev lint [PART...]: checks the sources and changes none of them.
source "$(dirname "$0")/lib/common.sh"

# find_llvm_tool NAME PACKAGE VERSION sets `tool` to Debian's NAME-MAJOR, or else to conda-forge's.
find_llvm_tool() {
  tool=$1-${3%%.*}
  if ! has "$tool"; then
    exclusively once "$1" "$root $3" conda_install "$state/$1" "$2==$3"
    tool=$state/$1/bin/$1
  fi
}

lint_format() {
  find_llvm_tool clang-format clang-format 19.1.7
  git ls-files -z '*.c' '*.cpp' '*.h' '*.hpp' | xargs -0 "$tool" --dry-run --Werror
  ruff format --check
}

lint_python() {
  ruff check
  mypy
}

lint_layers() {
  python tools/check_layers.py .
}

# From version 22 on, clang-tidy skips system headers, which makes it several times faster.
lint_tidy() {
  find_llvm_tool clang-tidy clang-tools 22.1.0
  build_host
  python tools/run_tidy.py --program "$tool" --jobs "$jobs" build/dev
}

cd "$root"
use_environment
run_parts lint "format python layers tidy" "$@"
