import org.jetbrains.kotlin.gradle.dsl.JvmTarget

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
    resValue("string", "superlink", providers.gradleProperty("penlight.superlink").get())
  }

  buildTypes {
    release {
      // Penlight's artifacts bring the rules that they need.
      isMinifyEnabled = true
      proguardFiles(getDefaultProguardFile("proguard-android-optimize.txt"))
      // So that the example installs. An app of your own needs a key of your own.
      signingConfig = signingConfigs.getByName("debug")
    }
  }

  // Any JDK from 17 on builds it, such as Android Studio's own.
  compileOptions {
    sourceCompatibility = JavaVersion.VERSION_17
    targetCompatibility = JavaVersion.VERSION_17
  }

  // Penlight maps the model where it lies in the APK, so it must be stored uncompressed.
  androidResources { noCompress += ".pt2" }

  testOptions.unitTests {
    isIncludeAndroidResources = true
    // Robolectric reads the number of a file's descriptor by reflection.
    all { it.jvmArgs("--add-opens=java.base/java.io=ALL-UNNAMED") }
  }
}

kotlin.compilerOptions.jvmTarget = JvmTarget.JVM_17

dependencies {
  implementation("dev.penlight:penlight-android:0.1.0")
  implementation("dev.penlight:penlight-flower:0.1.0")
  implementation("androidx.work:work-runtime:2.10.0")

  // The jar holds this machine's libpenlight, so unit tests need no device.
  testImplementation("dev.penlight:penlight:0.1.0")
  testImplementation("junit:junit:4.13.2")
  testImplementation("org.robolectric:robolectric:4.16.1")
}

tasks.preBuild {
  val model = file("src/main/assets/notes.pt2")
  doFirst {
    check(model.exists()) {
      "There is no $model. Run `./dev run python examples/android/export_model.py` in Penlight's " +
          "top folder."
    }
  }
}
