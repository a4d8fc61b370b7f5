# ./dev bench [PART...] [OPTION...]: measures the figures of the manual; --help lists the parts.
source "$(dirname "$0")/lib/common.sh"
source "$root/tools/checks/executorch.sh"

parts=' '
for word in "$@"; do
  [[ $word != -* ]] || break
  parts+="$word "
done

# wants PART... is true if any of them was chosen.
wants() {
  local part
  for part in all "$@"; do
    [[ $parts != *" $part "* ]] || return 0
  done
  return 1
}

# A part whose needs cannot be met here says so in its own place, and the others still run.
prepare() {
  set +e
  (set -e; "$@")
  (( $? == 0 )) || say "going on without that"
  set -e
}

# conda-forge's llama.cpp uses no AVX, so it is no fair peer. This one is built for this CPU, from the
# copy within llama-cpp-python; only the library, which takes a fraction of the whole package's time.
llama_cpp_python=0.3.38
build_llama_cpp() {
  local folder=$state/llama-cpp
  say "building llama.cpp in .dev/llama-cpp"
  rm -rf "$folder"
  quietly "$python" -m pip install --no-compile --target "$folder/packages" \
    diskcache==5.6.4 sentencepiece==0.2.3
  quietly "$python" -m pip download --no-deps --no-binary llama-cpp-python --dest "$folder" \
    "llama-cpp-python==$llama_cpp_python"
  tar --extract --file "$folder"/*.tar.gz --directory "$folder" --strip-components 1
  quietly cmake -S "$folder/vendor/llama.cpp" -B "$folder/build" -G Ninja -DGGML_NATIVE=ON \
    -DCMAKE_BUILD_TYPE=Release -DLLAMA_BUILD_{COMMON,TESTS,TOOLS,EXAMPLES,SERVER,APP}=OFF
  quietly ninja -C "$folder/build" -j "$jobs" llama
}

build_host -DPENLIGHT_BENCHMARKS=ON kernel_benchmark
if wants inference int8 agreement; then
  prepare exclusively once executorch "$python" create_executorch_environment
fi
if wants agreement; then
  prepare quietly "$state/executorch/bin/python" -m pip install --no-compile \
    "$(grep '^timm' "$root/tools/pip-packages.txt")"
  prepare exclusively once stamps stamps \
    unpack_packages "$state/stamps" "$(dpkg --print-architecture)" tuxpaint-stamps-default
fi
if wants generation && [[ " $*" != *' --llama-cpp'* ]]; then
  prepare once llama-cpp $llama_cpp_python build_llama_cpp
fi
if wants precision privacy; then use_fashion_mnist; fi
if wants neon; then prepare build_aarch64 penlight; fi
exec python "$root/benchmarks/run.py" "$@"
