#!/usr/bin/env bash
# Compiles the app against Android 8's classes, packs its manifest and model with aapt2, and runs
# its tests under Robolectric. It needs no Android SDK, and runs nothing on Android itself.
source "$(dirname "$0")/../../../tools/lib/common.sh"

app=$root/examples/android/app
out=$root/build/android-example

# The libraries go into $out/jars. Android's classes and the compiler stay apart from them.
fetch_libraries() {
  local archive
  mkdir -p "$out"/{android,compiler,jars}
  quietly mvn --batch-mode --file "$app/../check/pom.xml" dependency:copy-dependencies \
    -DoutputDirectory="$out/jars"
  # Robolectric's own classes refer to a newer Android's, whichever one the tests run on.
  quietly mvn --batch-mode --file "$app/../check/pom.xml" dependency:copy \
    -Dartifact=org.robolectric:android-all:15-robolectric-13954326 -DoutputDirectory="$out/newer"
  mv "$out"/jars/android-all-* "$out/android"
  mv "$out"/jars/kotlin-compiler-* "$out/compiler"
  for archive in "$out"/jars/*.aar; do unzip -p "$archive" classes.jar >"$archive.jar"; done
  android=$(echo "$out"/android/android-all-[0-9]*.jar)
  classpath=$root/java/target/penlight.jar$(printf ':%s' "$out"/jars/*.jar):$android
}

pack_apk() {
  local config=$out/classes/com/android/tools
  # Gradle adds the package's name in the same way.
  sed 's/<manifest /&package="dev.penlight.example" /' "$app/src/main/AndroidManifest.xml" \
    >"$out/AndroidManifest.xml"
  aapt2 link -I "$android" --manifest "$out/AndroidManifest.xml" --min-sdk-version 26 \
    -A "$app/src/main/assets" -0 .pt2 -o "$out/app.apk"
  mkdir -p "$config"
  printf '%s\n' "android_merged_manifest=$out/AndroidManifest.xml" \
    "android_resource_apk=$out/app.apk" >"$config/test_config.properties"
}

need aapt2:aapt unzip:unzip
build_jni
rm -rf "$out"
maven --quiet --projects core -DskipTests -Dmaven.javadoc.skip package
python "$app/../export_model.py"
fetch_libraries
pack_apk
# The README's block relies on the imports of the page's.
sed -n '/^```kotlin/,/^```$/{/^```/!p}' "$root"/{docs/android.md,README.md} >"$out/Manual.kt"
java -cp "$out/compiler/*:$classpath" org.jetbrains.kotlin.cli.jvm.K2JVMCompiler -no-stdlib \
  -no-reflect -Werror -jvm-target 17 -cp "$classpath" -d "$out/classes" \
  "$app"/src/{main,test}/kotlin "$out/Manual.kt"
java -cp "$out/classes:$classpath:$out/newer/*" --add-opens java.base/java.io=ALL-UNNAMED \
  -Drobolectric.offline=true -Drobolectric.dependency.dir="$out/android" \
  org.junit.runner.JUnitCore dev.penlight.example.AppTest
