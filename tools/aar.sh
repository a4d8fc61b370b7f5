# ./dev aar [-DOPTION=VALUE...]: builds dist/penlight.aar with the user's NDK.
source "$(dirname "$0")/lib/common.sh"

find_ndk() {
  local sdk=${ANDROID_HOME:-${ANDROID_SDK_ROOT:-}} newest=''
  if [[ -d $sdk/ndk ]]; then newest=$(printf '%s\n' "$sdk"/ndk/* | sort -V | tail -n 1); fi
  export ANDROID_NDK_HOME=${ANDROID_NDK_HOME:-${ANDROID_NDK_ROOT:-${ANDROID_NDK:-$newest}}}
  [[ -f $ANDROID_NDK_HOME/build/cmake/android.toolchain.cmake ]] ||
    die "there is no Android NDK${ANDROID_NDK_HOME:+ in $ANDROID_NDK_HOME}. Install r27 or later" \
      "(sdkmanager 'ndk;27.2.12479018'), and set ANDROID_NDK_HOME to its folder."
  ndk_version=$(sed -n 's/^Pkg.Revision *= *\([0-9]*\).*/\1/p' "$ANDROID_NDK_HOME/source.properties")
}

find_ndk
need cmake:cmake ninja:ninja-build python3:python3
need_java
cd "$root"
libraries=()
for abi in ${PENLIGHT_ABIS:-arm64-v8a armeabi-v7a x86_64}; do
  # Options and the NDK of an earlier run must not linger in CMake's cache.
  rm -f "build/android-$abi/CMakeCache.txt"
  build "android-$abi" "$@" penlight
  strip_library "android-$abi" "build/aar/$abi"
  libraries+=("build/aar/$abi/libpenlight.so")
done
maven -DskipTests package
mkdir -p dist
python3 tools/pack_aar.py --jar java/target/penlight.jar --ndk "$ndk_version" --out dist/penlight.aar \
  --version "$(sed -n 's/^project(penlight VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)" "${libraries[@]}"
say "wrote dist/penlight.aar"
