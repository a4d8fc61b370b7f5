"""R8, with the published rules, keeps what the JNI code and protobuf find by name.

R8 writes class files here, so that the JVM can bind the real library to what is left.
"""

import re
import shutil
import zipfile
from pathlib import Path

import pytest
from commands import ROOT, attempt, run
from publishing import QUICK_JVM, WITHOUT_NDK, XOR_PROGRAM, artifact, assert_learned_xor
from superlink import Federation

R8 = "com.android.tools:r8:8.5.35"
COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
JDK = Path(shutil.which("javac")).resolve().parents[1]

# It loads the library and uses almost nothing, so only the rules keep the rest.
IDLE_PROGRAM = """
public class Idle {
  public static void main(String[] arguments) {
    dev.penlight.Module.load(arguments[0] + "/api/xor.pt2");
  }
}
"""

NODE_PROGRAM = """
import dev.penlight.*;
import dev.penlight.flower.FlowerClient;

public class Node {
  public static void main(String[] arguments) throws Exception {
    EValue[] batch = {EValue.from(Tensor.ones(new long[] {3}, DType.FLOAT))};
    var module = dev.penlight.training.TrainingModule.load(arguments[0] + "/java/dot.pt2");
    var client = FlowerClient.builder(arguments[1], module).allowCleartext(true);
    System.out.println("updates " + client.build().run(java.util.Collections.singleton(batch)));
  }
}
"""


@pytest.fixture(scope="module")
def folder(repository, tmp_path_factory):
    """Holds R8, the unpacked AAR, and the unpacked desktop jar for its library."""
    folder = tmp_path_factory.mktemp("shrinking")
    options = [f"-Dartifact={R8}", f"-DoutputDirectory={folder}", "-Dmdep.stripVersion"]
    fetched = attempt("mvn", "--batch-mode", COPY, *options, cwd=folder, env=WITHOUT_NDK)
    assert fetched.returncode == 0, f"{fetched.stdout}Add Google's repository to Maven's settings."
    shutil.unpack_archive(artifact(repository, "penlight-android", ".aar"), folder / "aar", "zip")
    shutil.unpack_archive(artifact(repository, "penlight", ".jar"), folder / "jar", "zip")
    (folder / "Idle.java").write_text(IDLE_PROGRAM)
    run("javac", "-cp", "aar/classes.jar", "-d", "app", "Idle.java", XOR_PROGRAM, cwd=folder)
    return folder


def shrink(folder, main, rules, name, others=()):
    entry = f"-keep class {main} {{ public static void main(java.lang.String[]); }}"
    (folder / f"{name}.pro").write_text(f"{entry}\n-allowaccessmodification\n{rules}")
    inputs = ["aar/classes.jar", *(folder / "app").rglob("*.class"), *others]
    options = ["--release", "--classfile", "--lib", JDK, "--pg-conf", f"{name}.pro"]
    r8 = ["java", *QUICK_JVM, "-cp", "r8.jar", "com.android.tools.r8.R8"]
    run(*r8, *options, "--output", f"{name}.jar", *inputs, cwd=folder)
    return folder / f"{name}.jar"


def launch(jar, main, *arguments):
    (library,) = jar.parent.glob("jar/native/*/*")
    options = [*QUICK_JVM, f"-Dpenlight.library={library}", "-cp", jar]
    return attempt("java", *options, main, ROOT / "tests/data", *arguments)


def members_named_by_jni(jar):
    """Of the classes that the JNI code quotes, the native methods and the members it looks up."""
    code = "".join(path.read_text() for path in (ROOT / "java/jni").iterdir())
    classes = set(re.findall(r"dev/penlight/[\w/$]+", code))
    names = set(re.findall(r'"(\w+)"', re.sub(r'native<[^(]*>\(\s*"\w+"', "", code)))
    listing = attempt("javap", "-private", "-s", "-cp", jar, *classes).stdout
    found = set()
    for owner, body in re.findall(r"(?:class|interface) ([\w.$]+).*?\{(.*?)\}\n", listing, re.S):
        members = re.findall(r"(.*?)(\w+)(?:\(.*\).*)?;\n +descriptor: (\S+)", body)
        found.add((owner,))
        for modifiers, name, descriptor in members:
            if " native " in modifiers or name in names:
                found.add((owner, name, descriptor))
    return found


@pytest.fixture(scope="module")
def named(folder):
    named = members_named_by_jni(folder / "aar/classes.jar")
    assert ("dev.penlight.internal.Handle", "address", "J") in named
    assert ("dev.penlight.Failures", "fail", "(I[B)V") in named
    assert ("dev.penlight.internal.TokenizerNative", "release", "(J)V") in named
    return named


@pytest.fixture(scope="module")
def rules(folder):
    return (folder / "aar/proguard.txt").read_text()


def test_all_that_jni_names_survives_in_an_app_that_uses_none_of_it(folder, rules, named):
    jar = shrink(folder, "Idle", rules, "idle")
    assert named - members_named_by_jni(jar) == set()
    assert b"dev/penlight/training/SGD" not in jar.read_bytes()
    result = launch(jar, "Idle")
    assert result.returncode == 0, result.stdout


def test_without_the_rules_both_checks_fail(folder, named):
    jar = shrink(folder, "Idle", "", "bare")
    assert named - members_named_by_jni(jar)
    assert re.search("NoClassDefFoundError|NoSuch(Method|Field)Error", launch(jar, "Idle").stdout)


def test_a_shrunken_app_trains(folder, rules):
    main = "dev.penlight.training.Xor"
    assert_learned_xor(launch(shrink(folder, main, rules, "xor"), main).stdout)


def test_a_shrunken_app_joins_a_flower_run(folder, rules, repository, tmp_path):
    flower = artifact(repository, "penlight-flower", ".jar")
    jars = [flower, *(ROOT / "java/flower/target/dependency").iterdir()]
    (tmp_path / "Node.java").write_text(NODE_PROGRAM)
    run("javac", "-cp", f"{folder}/aar/classes.jar:{flower}", tmp_path / "Node.java")
    with zipfile.ZipFile(flower) as jar:
        rules += jar.read("META-INF/proguard/penlight-flower.pro").decode()
    shrunken = shrink(folder, "Node", rules, "node", [*jars, tmp_path / "Node.class"])
    with Federation(tmp_path) as federation:
        federation.start_superlink()
        federation.submit(model=ROOT / "tests/data/java/dot.pt2")
        assert "updates 1" in launch(shrunken, "Node", federation.url).stdout
