# Unpacks Debian packages into .dev/, through apt's configured sources. It needs no root, and it
# changes nothing of the system's own package state.

# unpack_packages FOLDER ARCHITECTURE PACKAGE... takes their dependencies too.
unpack_packages() {
  local folder=$1 architecture=$2 scratch=$1.apt package link
  shift 2
  rm -rf "$folder" "$scratch"
  mkdir -p "$folder" "$scratch"/{lists,archives}/partial
  touch "$scratch/status"
  # The system's hooks clean or index the system's own folders.
  printf '#clear %s;\n' APT::Update::{Pre-Invoke,Post-Invoke,Post-Invoke-Success} >"$scratch/apt.conf"
  local apt=(apt-get -c "$scratch/apt.conf" -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)"
    -o APT::Architecture="$architecture" -o APT::Architectures::="$architecture"
    -o Dir::State::lists="$scratch/lists" -o Dir::State::status="$scratch/status"
    -o Dir::Cache="$scratch" -o Dir::Cache::archives="$scratch/archives")
  # One source that cannot be reached need not matter; a missing package is reported below.
  "${apt[@]}" update >/dev/null 2>&1 || true
  quietly "${apt[@]}" install --yes --download-only --no-install-recommends "$@"
  for package in "$scratch"/archives/*.deb; do dpkg-deb --extract "$package" "$folder"; done
  rm -rf "$scratch"
  # Absolute links would point at the host's files.
  find "$folder" -type l -lname '/*' ! -lname '/dev/*' ! -lname '/proc/*' | while read -r link; do
    ln -sfnr "$folder$(readlink "$link")" "$link"
  done
}

download_fashion_mnist() {
  has apt-get || die "there is no apt to get Fashion-MNIST with. Put its four idx*-ubyte.gz files" \
    "(github.com/zalandoresearch/fashion-mnist) in a folder, and set PENLIGHT_FASHION_MNIST to it."
  say "downloading Fashion-MNIST (30 MB)"
  unpack_packages "$state/data" "$(dpkg --print-architecture)" dataset-fashion-mnist
}

# Sets PENLIGHT_FASHION_MNIST to a folder with the data set.
use_fashion_mnist() {
  local installed=/usr/share/datasets/fashion-mnist
  if [[ -z ${PENLIGHT_FASHION_MNIST:-} && ! -d $installed ]]; then
    exclusively once data fashion-mnist download_fashion_mnist
    installed=$state/data$installed
  fi
  export PENLIGHT_FASHION_MNIST=${PENLIGHT_FASHION_MNIST:-$installed}
}

# use_sysroot ARCHITECTURE [PACKAGE...] fills .dev/sysroot-ARCHITECTURE for cmake/linux-arm.cmake.
use_sysroot() {
  need apt-get:apt clang++-19:clang-19 ld.lld-19:lld-19 llvm-strip-19:llvm-19
  exclusively once "sysroot-$1" "$*" unpack_packages "$state/sysroot-$1" "$@" \
    libc6-dev libgcc-12-dev libc++-19-dev libc++abi-19-dev libunwind-19-dev
}
