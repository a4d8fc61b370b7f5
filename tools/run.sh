# ./dev run CMD...: runs CMD, in the caller's folder, with the current build.
source "$(dirname "$0")/lib/common.sh"

(( $# )) || die "usage: ./dev run CMD..."
build_host
if has apt-get; then use_fashion_mnist; fi
exec "$@"
