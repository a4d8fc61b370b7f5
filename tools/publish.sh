# ./dev publish FOLDER [-DOPTION=VALUE...]: writes a Maven repository, or adds this version to one.
# The options are the AAR's.
source "$(dirname "$0")/lib/common.sh"
source "$root/tools/lib/archives.sh"

usage="usage: ./dev publish FOLDER [-DOPTION=VALUE...]"
[[ ${1:-} && $1 != -* ]] || die "$usage"
[[ $1 != *://* ]] || die "$1 is a URL. Publish into a folder, then copy that to your server."
for option in "${@:2}"; do [[ $option == -D* ]] || die "$usage"; done
mkdir -p "$1" && [[ -w $1 ]] || die "cannot write a repository into $1"
folder=$(cd "$1" && pwd) version=$(project_version) aar=''

# The AAR is built first, so that its failure leaves the repository as it was.
if find_ndk; then
  aar=$root/build/aar/penlight.aar
  cd "$root"
  build_aar "$aar" "${@:2}"
fi

# A relative URL spares the folder's name from Maven's decoding.
cd "$folder"
here=file:. checksums=-Daether.checksums.algorithms=SHA-256,SHA-1,MD5
build_jars --quiet deploy "$checksums" -Dmaven.install.skip -DdeployAtEnd \
  -DaltDeploymentRepository="folder::$here"
say "published dev.penlight:{penlight,penlight-flare,penlight-flower}:$version in $folder"

if [[ $aar ]]; then
  maven --quiet --non-recursive deploy:deploy-file "$checksums" -Durl="$here" \
    -DrepositoryId=folder -Dfile="$aar" -DpomFile="$root/java/android/pom.xml" \
    -Dsources="$root/java/target/penlight-sources.jar" \
    -Djavadoc="$root/java/target/penlight-javadoc.jar"
  say "published dev.penlight:penlight-android:$version in $folder"
else
  say "did NOT publish dev.penlight:penlight-android, which needs the Android NDK. $ndk_remedy"
  [[ ! -d dev/penlight/penlight-android/$version ]] ||
    say "the penlight-android $version in $folder is that of an earlier run"
fi
