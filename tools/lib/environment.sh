# The Python environment: PyTorch's CPU build and the tools that the tests use.

# conda_install PREFIX PACKAGE...
conda_install() {
  local prefix=$1 IFS=';'
  shift
  need cmake:cmake
  # Python compiles the few modules that it imports sooner than the installer compiles them all.
  MAMBA_COMPILE_PYC=false cmake -DPREFIX="$prefix" -DPACKAGES="$*" -P "$root/cmake/Conda.cmake" >&2
}

create_environment() {
  local packages
  say "installing PyTorch and the other Python packages into .dev/env (about 2 GB)"
  read -r -d '' -a packages < <(grep -v '^#' "$root/tools/conda-packages.txt") || true
  conda_install "$state/env" "${packages[@]}"
  quietly "$state/env/bin/python" -m pip install --no-compile \
    --requirement "$root/tools/pip-packages.txt"
}

# Puts the environment first on PATH. PENLIGHT_ENV names one to use instead of .dev/env.
use_environment() {
  environment=${PENLIGHT_ENV:-$state/env}
  if [[ -z ${PENLIGHT_ENV:-} ]]; then
    # A conda environment cannot be moved, so its place is a part of the key.
    exclusively once env "$root $(cat "$root"/tools/{conda,pip}-packages.txt)" create_environment
  fi
  python=$environment/bin/python
  [[ -x $python ]] || die "PENLIGHT_ENV is $environment, but there is no $python"
  export PATH=$environment/bin:$PATH PYTHONNOUSERSITE=1
}
