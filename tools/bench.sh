# ./dev bench: times a training step beside the peers.
source "$(dirname "$0")/lib/common.sh"

build_host
exec python "$root/benchmarks/run.py" "$@"
