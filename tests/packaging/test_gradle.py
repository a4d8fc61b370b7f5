"""The example app, as Gradle builds a copy of it. `./dev check android` sets up its tools."""

import re
import shutil
import sys
import zipfile
from xml.etree import ElementTree

import pytest
from commands import ROOT, attempt, run
from publishing import QUICK_JVM, WITHOUT_NDK
from superlink import Federation

STATE = ROOT / ".dev"
ENVIRONMENT = WITHOUT_NDK | {
    "ANDROID_HOME": str(STATE / "android-sdk"),
    "ANDROID_USER_HOME": str(STATE / "gradle-home/android"),
    "GRADLE_USER_HOME": str(STATE / "gradle-home"),
}
OPTIONS = [
    "--no-daemon",
    "--console=plain",
    f"-Dorg.gradle.jvmargs=-Xmx3g {' '.join(QUICK_JVM)}",
    "-Pkotlin.compiler.execution.strategy=in-process",
    "-Pandroid.builder.sdkDownload=false",
]
# Lint needs a real SDK.
WITHOUT_LINT = ["-x", "lintVitalAnalyzeRelease", "-x", "lintVitalReportRelease"]
WITHOUT_LINT += ["-x", "lintVitalRelease"]


def gradle(project, *arguments, runner=run):
    return runner(STATE / "gradle/bin/gradle", *OPTIONS, *arguments, cwd=project, env=ENVIRONMENT)


def copy_example(folder):
    made = shutil.ignore_patterns(".gradle", ".kotlin", "assets", "build", "local.properties")
    return shutil.copytree(ROOT / "examples/android", folder / "examples/android", ignore=made)


def manual_kotlin():
    """The README's blocks rely on the imports of the page's, and on two more."""
    text = "".join((ROOT / page).read_text() for page in ["docs/android.md", "README.md"])
    blocks = re.findall(r"^```kotlin\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return "import dev.penlight.flower.*\nimport dev.penlight.training.*\n" + "".join(blocks)


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("federation")) as federation:
        federation.start_superlink()
        yield federation


@pytest.fixture(scope="module")
def build(repository, federation, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gradle")
    project = copy_example(folder)
    shutil.copytree(repository, folder / "dist/maven")
    run(sys.executable, project / "export_model.py")
    shutil.copy(ROOT / "tests/data/api/language.pt2", project / "app/src/main/assets/chat.pt2")
    (project / "app/src/main/kotlin/Manual.kt").write_text(manual_kotlin())
    model = project / "app/src/main/assets/notes.pt2"
    federation.submit(model=model, loss="cross_entropy", rounds=2, lr=0.1, local_epochs=20)
    superlink = f"-Ppenlight.superlink={federation.url}"
    output = gradle(project, "assembleRelease", "testReleaseUnitTest", superlink, *WITHOUT_LINT)
    assert not re.findall(r"^w: .*", output, re.MULTILINE)
    return project / "app/build"


@pytest.fixture(scope="module")
def apk(build):
    with zipfile.ZipFile(build / "outputs/apk/release/app-release.apk") as archive:
        yield archive


def test_the_apk_has_the_libraries_and_a_model_that_can_be_mapped(apk):
    for abi in ["arm64-v8a", "armeabi-v7a", "x86_64"]:
        assert f"stand-in-{abi}".encode() in apk.read(f"lib/{abi}/libpenlight.so")
    assert not [name for name in apk.namelist() if name.startswith("native/")]
    assert apk.getinfo("assets/notes.pt2").compress_type == zipfile.ZIP_STORED


def test_the_apk_is_minified_with_the_rules_of_the_aar(apk):
    code = apk.read("classes.dex")
    for kept in [b"Ldev/penlight/internal/TrainingNative;", b"inputGradients"]:
        assert kept in code
    assert b"heartbeatSeconds_" in code  # a field that protobuf finds by its name
    for removed in [b"Ldev/penlight/Tensor;", b"Ldev/penlight/flare/"]:
        assert removed not in code


@pytest.mark.parametrize("name", ["AppTest", "FederationTest"])
def test_the_apps_tests_pass_under_robolectric(build, name):
    (report,) = build.glob(f"test-results/testReleaseUnitTest/*.{name}.xml")
    suite = ElementTree.parse(report).getroot()
    source = next((ROOT / "examples/android/app/src/test").rglob(f"{name}.kt")).read_text()
    assert int(suite.get("tests")) == source.count("@Test")
    assert [suite.get(key) for key in ["skipped", "failures", "errors"]] == ["0"] * 3


def test_the_manuals_kotlin_compiles(build):
    (compiled,) = build.glob("tmp/kotlin-classes/release/ManualKt.class")
    assert b"personalize" in compiled.read_bytes()
    assert b"tuneAndChat" in compiled.read_bytes()
    assert b"federate" in compiled.read_bytes()


def test_each_step_that_was_left_out_is_named(repository, tmp_path):
    project = copy_example(tmp_path)
    unpublished = gradle(project, "preBuild", runner=attempt)
    assert unpublished.returncode == 1
    assert "./dev publish dist/maven" in unpublished.stdout
    unexported = gradle(project, "preBuild", f"-Ppenlight.repository={repository}", runner=attempt)
    assert unexported.returncode == 1
    assert "export_model.py" in unexported.stdout
