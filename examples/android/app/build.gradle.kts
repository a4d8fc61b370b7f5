plugins {
  id("com.android.application") version "8.13.0"
  kotlin("android") version "2.2.21"
}

android {
  namespace = "dev.penlight.example"
  compileSdk = 35

  defaultConfig {
    minSdk = 26
    targetSdk = 35
    versionCode = 1
  }

  // Penlight maps the model where it lies in the APK, so it must be stored uncompressed.
  androidResources { noCompress += ".pt2" }

  testOptions { unitTests.isIncludeAndroidResources = true }
}

kotlin { jvmToolchain(17) }

dependencies {
  implementation(files("../../../dist/penlight.aar"))
  implementation("androidx.work:work-runtime:2.10.0")

  // The jar holds this machine's libpenlight, so unit tests need no device.
  testImplementation(files("../../../dist/penlight.jar"))
  testImplementation("junit:junit:4.13.2")
  testImplementation("org.robolectric:robolectric:4.16.1")
}
