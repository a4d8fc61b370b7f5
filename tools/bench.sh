# ./dev bench [OPTION...]: times a training step beside the peers; --help lists the options.
source "$(dirname "$0")/lib/common.sh"

build_host -DPENLIGHT_BENCHMARKS=ON kernel_benchmark
exec python "$root/benchmarks/run.py" --out "$state/bench" \
  --kernel-benchmark "$root/build/dev/benchmarks/kernel_benchmark" "$@"
