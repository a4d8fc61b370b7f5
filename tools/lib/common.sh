# What every job of ./dev needs. Messages go to stderr, so that stdout is the job's own.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
state=$root/.dev
mkdir -p "$state"

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 1
}

has() { command -v "$1" >/dev/null; }

# need COMMAND:DEBIAN_PACKAGE... stops, naming everything that is missing. A path may stand for a
# command.
need() {
  local entry missing='' packages=''
  for entry in "$@"; do
    if ! has "${entry%:*}" && [[ $entry != /* || ! -e ${entry%:*} ]]; then
      missing+=" ${entry%:*}" packages+=" ${entry##*:}"
    fi
  done
  [[ -z $missing ]] ||
    die "this needs$missing. On Debian or Ubuntu: sudo apt-get install$packages"
}

# quietly COMMAND... shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "$output"$'\n'"dev: failed: $*"
}

# once NAME KEY COMMAND... runs the command unless it last succeeded with the same key. The command
# must create .dev/NAME.
once() {
  local name=$1 key=$2 stamp=$state/$1.stamp
  shift 2
  [[ -e $state/$name && -f $stamp && $(<"$stamp") == "$key" ]] && return
  rm -f "$stamp"
  "$@"
  echo "$key" >"$stamp"
}

# exclusively COMMAND... waits for any other ./dev that is changing this checkout's build.
exclusively() (
  if has flock; then flock 9; fi
  "$@"
) 9>"$state/lock"

# run_parts PREFIX "PART..." [CHOSEN...] calls PREFIX_PART for each chosen part, or for them all,
# and gives the time of each.
run_parts() {
  local prefix=$1 all=$2 part start
  shift 2
  for part in "$@"; do
    [[ " $all " == *" $part "* ]] || die "there is no part '$part'; the parts are: $all"
  done
  for part in ${*:-$all}; do
    say "$prefix $part"
    start=$SECONDS
    "${prefix}_$part"
    say "$prefix $part took $((SECONDS - start)) s"
  done
}

# clang_format OPTION... takes every C and C++ file that git does not ignore. Versions of
# clang-format disagree, hence the one version.
clang_format() {
  need clang-format-19:clang-format-19
  git ls-files -z --cached --others --exclude-standard '*.c' '*.cpp' '*.h' '*.hpp' |
    xargs -0 clang-format-19 "$@"
}

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
export CMAKE_BUILD_PARALLEL_LEVEL=$jobs

source "$root/tools/lib/environment.sh"
source "$root/tools/lib/build.sh"
source "$root/tools/lib/debian.sh"
