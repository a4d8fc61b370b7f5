# ./dev demo: trains a model on Fashion-MNIST.
source "$(dirname "$0")/lib/common.sh"

use_fashion_mnist
build_host
exec python "$root/examples/fashion_mnist/demo.py" \
  --data "$PENLIGHT_FASHION_MNIST" --out "$state/demo" "$@"
