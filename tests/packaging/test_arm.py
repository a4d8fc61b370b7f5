"""The library for phones, built with the NDK's compiler and C++ library, but for glibc and qemu."""

import re
from pathlib import Path

import pytest
import torch
from commands import (
    INFERENCE_API,
    ROOT,
    TRAINING_API,
    assert_example_learns,
    attempt,
    build,
    exports,
    foreign_libraries,
    run,
    segment_alignments,
    training_code,
)

FULL = ROOT / "build/linux-aarch64"
LIBRARY = FULL / "libpenlight.so"
SYSROOT = ROOT / ".dev/sysroot-arm64"
QEMU = ["qemu-aarch64", "-L", SYSROOT]
EXAMPLE = "examples/cpp/xor_cpp"

CXX_RUNTIME = r"_Z.*|_Unwind_.*|__cxa_.*|__gxx_personality_v0|__dynamic_cast|__stack_chk_.*"
# What glibc's headers or the compiler make of calls that Android has too.
GLIBC_SPELLINGS = r"__errno_location|__getauxval|__isoc99_sscanf|bcmp|pthread_cond_clockwait"


def variant(**options):
    defaults = {"tests": False, "examples": True}
    return build("linux-aarch64-variant", "--preset", "linux-aarch64", **defaults | options)


@pytest.fixture
def stripped_size(tmp_path, capsys):
    def stripped_size(name, folder):
        copy = tmp_path / "stripped.so"
        run("llvm-strip-19", "--strip-unneeded", "-o", copy, folder / "libpenlight.so")
        with capsys.disabled():
            print(f"\naarch64, {name}: {copy.stat().st_size // 1024} KiB")
        return copy.stat().st_size

    return stripped_size


@pytest.fixture(scope="module")
def convolutional_model(tmp_path_factory):
    """Takes the XOR example's inputs too."""
    torch.manual_seed(0)
    nn = torch.nn
    image = [nn.Linear(2, 36), nn.Unflatten(1, (1, 6, 6))]
    features = [nn.Conv2d(1, 4, 3), nn.MaxPool2d(2), nn.ReLU(inplace=True), nn.Flatten()]
    model = nn.Sequential(*image, *features, nn.Linear(16, 2))
    path = tmp_path_factory.mktemp("model") / "convolutional.pt2"
    torch.export.save(torch.export.export(model, (torch.zeros(4, 2),)), path)
    return path


def selection_of(model, folder):
    path = folder / f"{model.stem}.txt"
    path.write_text(run("penlight", "inspect", "--selection", model))
    return path


def test_with_everything_it_is_at_most_2_mib(stripped_size):
    assert stripped_size("everything", FULL) <= 2 << 20


def test_it_exports_the_api_and_jni_onload_alone():
    assert exports(LIBRARY) == INFERENCE_API | TRAINING_API | {"JNI_OnLoad"}


def test_it_needs_only_the_c_library_and_suits_16_kb_pages():
    assert foreign_libraries(LIBRARY) == set()
    assert segment_alignments(LIBRARY) == {16384}


def test_it_imports_nothing_that_api_26_lacks():
    """The C++ runtime stays outside, since the NDK's makes other calls than Debian's."""
    listing = run("nm", "--dynamic", variant(static_runtime=False) / "libpenlight.so")
    imports = set(re.findall(r"^ +U (\w+)", listing, re.MULTILINE))
    allowed = re.sub("#.*", "", Path(__file__).with_name("android_imports.txt").read_text()).split()
    unknown = {
        name for name in imports if not re.fullmatch(f"{CXX_RUNTIME}|{GLIBC_SPELLINGS}", name)
    }
    assert "mmap" in imports
    assert unknown - set(allowed) == set(), "see android_imports.txt"


def test_the_jni_code_compiles_against_androids_header():
    (header,) = (ROOT / ".dev/android-jni").rglob("jni.h")
    assert "Android Open Source Project" in header.read_text()
    assert "JNI_OnLoad" in exports(variant(jni_headers=header.parent) / "libpenlight.so")


def test_it_trains_on_16_kb_pages_beside_an_apps_shared_libcxx(convolutional_model, tmp_path):
    example = FULL / EXAMPLE
    assert "libc++.so.1" in foreign_libraries(example)
    command = [*QEMU, "-cpu", "cortex-a53", "-p", 16384, example]
    assert_example_learns(*command, model=convolutional_model, folder=tmp_path)
    for first in ("libc++.so.1", LIBRARY):
        failure = attempt(*QEMU, "-E", f"LD_PRELOAD={first}", example, "absent.pt2", "unused")
        assert (failure.returncode, failure.stdout[:10]) == (1, "absent.pt2")


def test_java_trains_on_an_aarch64_jvm():
    """The program throws unless it learns XOR from a .pte, a .pte with its .ptd, and a .pt2."""
    java = SYSROOT / "usr/lib/jvm/java-17-openjdk-arm64/bin/java"
    options = ["-Xcheck:jni", "-XX:TieredStopAtLevel=1", f"-Dpenlight.library={LIBRARY}"]
    classes = "java/core/target/classes:java/core/target/test-classes"
    program = ["-cp", classes, "dev.penlight.training.Xor", "tests/data"]
    assert "WARNING" not in run(*QEMU, "-cpu", "cortex-a53", java, *options, *program, cwd=ROOT)


def test_it_trains_on_armv7(convolutional_model, tmp_path):
    sysroot = ROOT / ".dev/sysroot-armhf"
    libraries = f"LD_LIBRARY_PATH={sysroot}/lib/arm-linux-gnueabihf"  # see cmake/linux-arm.cmake
    qemu = ["qemu-arm", "-L", sysroot, "-E", libraries, "-cpu", "cortex-a7"]
    example = ROOT / "build/linux-armv7" / EXAMPLE
    assert_example_learns(*qemu, example, model=convolutional_model, folder=tmp_path)


def test_an_inference_only_library_has_no_training_code(stripped_size):
    folder = variant(training=False)
    assert training_code(LIBRARY)
    assert not training_code(folder / "libpenlight.so")
    assert stripped_size("inference only", folder) < stripped_size("everything", FULL)


def test_a_selective_library_trains_its_models_and_names_what_others_lack(
    xor_model, convolutional_model, stripped_size, tmp_path
):
    lists = [selection_of(model, tmp_path) for model in (xor_model, convolutional_model)]

    folder = variant(selection=lists[0])
    assert stripped_size("XOR alone", folder) < 0.8 * stripped_size("everything", FULL)
    assert_example_learns(*QEMU, folder / EXAMPLE, model=xor_model, folder=tmp_path)
    refusal = attempt(*QEMU, folder / EXAMPLE, convolutional_model, tmp_path / "unused")
    assert refusal.returncode == 1
    assert "conv2d" in refusal.stdout
    assert "selection" in refusal.stdout

    folder = variant(selection=";".join(map(str, lists)))
    stripped_size("XOR and a convolutional net", folder)
    for model in (xor_model, convolutional_model):
        assert_example_learns(*QEMU, folder / EXAMPLE, model=model, folder=tmp_path)
