# Configures and builds CMake presets, each in build/PRESET.

need_compiler() {
  need "${CXX:-c++}:g++" cmake:cmake ninja:ninja-build
}

configure_and_build() {
  local preset=$1 folder=$root/build/$1 options=()
  shift
  while [[ ${1:-} == -D* ]]; do
    options+=("$1")
    shift
  done
  local key="$root ${options[*]:-} $(<"$root/CMakePresets.json")"
  if [[ ! -f $folder/build.ninja || ! -f $folder/options || $(<"$folder/options") != "$key" ]]; then
    say "configuring build/$preset"
    quietly cmake -S "$root" --preset "$preset" ${options[@]+"${options[@]}"}
    echo "$key" >"$folder/options"
  fi
  ninja -C "$folder" -j "$jobs" "$@" | drop_idle_lines >&2
}

# On a terminal, progress takes one line; a build with nothing to do prints nothing.
drop_idle_lines() {
  local line shown=''
  while IFS= read -r line; do
    case $line in
      'ninja: Entering'* | 'ninja: no work'* | *'Re-checking globbed'*) ;;
      \[*/*\]\ *)
        if [[ -t 1 ]]; then printf '\rdev: building %s' "${line%% *}"; shown=1; else echo "$line"; fi ;;
      *) echo "${shown:+$'\n'}$line"; shown='' ;;
    esac
  done
  [[ -z $shown ]] || echo
}

# build PRESET [-DOPTION=VALUE...] [TARGET...]
build() {
  need_compiler
  exclusively configure_and_build "$@"
}

# build_host [TARGET...] builds the command, the Python package and the targets, and makes the
# first two available.
build_host() {
  local folder=$root/build/dev
  need_compiler
  use_environment
  build dev -DPENLIGHT_PYTHON=ON -DPython_EXECUTABLE="$python" penlight_cli _native "$@"
  export PATH=$folder/cli:$PATH PYTHONPATH=$folder/python${PYTHONPATH:+:$PYTHONPATH}
}
