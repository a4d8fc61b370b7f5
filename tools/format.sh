# ./dev format: formats the C, C++ and Python sources.
source "$(dirname "$0")/lib/common.sh"

cd "$root"
use_environment
clang_format -i
ruff check --quiet --select I --fix
ruff format --quiet
