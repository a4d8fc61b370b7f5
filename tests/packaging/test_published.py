"""The Maven repository of `./dev publish`."""

import hashlib
import re
import shutil
import zipfile
from xml.etree import ElementTree

import pytest
from commands import ROOT, attempt, foreign_libraries, run
from publishing import (
    QUICK_JVM,
    VERSION,
    WITH_STAND_IN_NDK,
    WITHOUT_NDK,
    XOR_PROGRAM,
    artifact,
    assert_learned_xor,
)

PROJECT = """
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.example</groupId><artifactId>empty</artifactId><version>1</version>
  <properties><maven.compiler.release>8</maven.compiler.release></properties>
  <repositories><repository><id>folder</id><url>{url}</url></repository></repositories>
  <dependencies><dependency>
    <groupId>dev.penlight</groupId><artifactId>{name}</artifactId>
    <version>{version}</version><type>{kind}</type>
  </dependency></dependencies>
</project>
"""
COMPILE = "org.apache.maven.plugins:maven-compiler-plugin:3.14.1:compile"
KINDS = {
    "penlight": "jar",
    "penlight-flare": "jar",
    "penlight-flower": "jar",
    "penlight-android": "aar",
}
GROUPS = ["dev/penlight", "org/json", "com/google/protobuf", "com/google/code/gson"]
CLIENTS = {"penlight-flare": "flare/FlareClient", "penlight-flower": "flower/FlowerClient"}


@pytest.fixture(scope="module")
def maven_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def resolve(maven_cache, tmp_path):
    """Compiles a project with one dependency, and gives the archives that this brought."""

    def resolve(repository, name):
        groups = [maven_cache / group for group in GROUPS]
        for group in filter(lambda group: group.exists(), groups):
            shutil.rmtree(group)
        pom = PROJECT.format(url=repository.as_uri(), name=name, version=VERSION, kind=KINDS[name])
        (tmp_path / "pom.xml").write_text(pom)
        options = ["--batch-mode", "--strict-checksums", f"-Dmaven.repo.local={maven_cache}"]
        run("mvn", *options, COMPILE, cwd=tmp_path, env=WITHOUT_NDK)
        return {path.parts[-3]: path for group in groups for path in group.rglob("*.[aj]ar")}

    return resolve


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_with_no_ndk_the_jar_is_published_and_trains_xor_in_an_empty_project(resolve, tmp_path):
    folder = tmp_path / "repository"
    output = run(ROOT / "dev", "publish", folder, env=WITHOUT_NDK)
    assert "did NOT publish dev.penlight:penlight-android" in output
    assert "ANDROID_NDK_HOME" in output
    assert not (folder / "dev/penlight/penlight-android").exists()

    (tmp_path / "src/main/java").mkdir(parents=True)
    shutil.copy(XOR_PROGRAM, tmp_path / "src/main/java")
    (jar,) = resolve(folder, "penlight").values()
    assert jar.read_bytes() == artifact(folder, "penlight", ".jar").read_bytes()
    program = ["-cp", f"target/classes:{jar}", "dev.penlight.training.Xor", ROOT / "tests/data"]
    assert_learned_xor(run("java", *QUICK_JVM, *program, cwd=tmp_path))

    elsewhere = attempt("java", *QUICK_JVM, "-Dos.arch=other", *program, cwd=tmp_path)
    assert "cannot load libpenlight for Linux-other" in elsewhere.stdout
    assert "penlight.library" in elsewhere.stdout


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("penlight-flare", {"penlight", "json"}),
        ("penlight-flower", {"protobuf-javalite", "gson"}),
        ("penlight-android", {"penlight-flare"}),
    ],
)
def test_one_dependency_brings_what_its_platform_lacks(name, others, repository, resolve):
    assert set(resolve(repository, name)) == {name, *others}


@pytest.mark.parametrize("name", KINDS)
def test_each_has_sources_javadoc_and_metadata(name, repository):
    example = f"dev/penlight/{CLIENTS.get(name, 'Module')}"
    for classifier, ending in [("sources", "java"), ("javadoc", "html")]:
        with zipfile.ZipFile(artifact(repository, name, f"-{classifier}.jar")) as jar:
            assert f"{example}.{ending}" in jar.namelist()
    pom = ElementTree.parse(artifact(repository, name, ".pom"))
    assert pom.findtext("{*}packaging", "jar") == KINDS[name]
    metadata = ElementTree.parse(repository / "dev/penlight" / name / "maven-metadata.xml")
    assert metadata.findtext("versioning/release") == VERSION


def test_every_file_has_its_checksums(repository):
    files = [path for path in contents(repository) if not re.match(r"\.(sha|md5)", path.suffix)]
    assert len(files) == 22
    for path in files:
        for algorithm in ["sha1", "md5"]:
            digest = hashlib.new(algorithm, path.read_bytes()).hexdigest()
            assert path.with_name(f"{path.name}.{algorithm}").read_text() == digest


def test_the_jar_has_a_stripped_library_that_needs_only_the_c_library(repository, tmp_path):
    shutil.unpack_archive(artifact(repository, "penlight", ".jar"), tmp_path, "zip")
    (library,) = tmp_path.glob("native/*/*")
    assert foreign_libraries(library) == set()
    assert ".symtab" not in run("readelf", "--sections", library)


def test_a_glibc_build_publishes_nothing(repository):
    before = contents(repository)
    environment = WITH_STAND_IN_NDK | {"PENLIGHT_ABIS": "x86_64"}
    glibc = "-DSTAND_IN_FLAGS=-Wl,--no-as-needed -lc"
    result = attempt(ROOT / "dev", "publish", repository, glibc, env=environment)
    assert result.returncode == 1
    assert "links glibc" in result.stdout
    assert contents(repository) == before


@pytest.mark.parametrize(
    ("arguments", "ndk", "message"),
    [
        ([], "", "usage"),
        (["--help"], "", "usage"),
        (["my", "folder"], "", "usage"),
        (["file:///srv/maven"], "", "is a URL"),
        ([ROOT / "LICENSE"], "", "cannot write"),
        (["."], "mistyped", "no Android NDK in mistyped"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(arguments, ndk, message, tmp_path):
    environment = WITHOUT_NDK | {"ANDROID_NDK_HOME": ndk}
    result = attempt(ROOT / "dev", "publish", *arguments, cwd=tmp_path, env=environment)
    assert result.returncode == 1
    assert message in result.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("file", ["examples/android/app/build.gradle.kts", "docs/android.md"])
def test_the_coordinates_that_users_copy_are_published(file, repository):
    coordinates = re.findall(r"dev\.penlight:([\w-]+):([\d.]+)", (ROOT / file).read_text())
    assert coordinates
    for name, version in coordinates:
        assert (repository / "dev/penlight" / name / version).is_dir()
