"""How a block of each language runs. All work in the current folder."""

import functools
import re
import subprocess
from pathlib import Path

from manual.exceptions import COMMANDS
from manual.pages import ROOT

BUILD = ROOT / "build" / "dev"
JAVA_IMPORTS = ["*", "Module", "flare.*", "flower.*", "training.*"]
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=1200, check=False)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


@functools.cache
def build(then="true"):
    """`./dev test` has built the shared library already, but `./dev run pytest` has not."""
    run("bash", "-c", f'source "$0" && build_jni && {then}', ROOT / "tools" / "lib" / "common.sh")


def run_python(block, names):
    exec(compile("\n" * (block.line - 1) + block.code, block.page, "exec"), names)


def check_unrun_command(command):
    assert any(re.match(start, command) for start in COMMANDS), f"not run or listed: {command}"
    if job := re.search(r"\./dev (\w+)", command):
        assert (ROOT / "tools" / f"{job[1]}.sh").exists(), command
    for path in re.findall(r"(?<= )(?:examples|benchmarks|tests|tools|java)/[\w./]+", command):
        assert (ROOT / path).exists(), command
        if path.endswith(".py"):
            for option in re.findall(r" (--[\w-]+)", command.partition(path)[2]):
                assert f'"{option}"' in (ROOT / path).read_text(), command


def run_shell(block, _names):
    for line in block.code.replace("\\\n", " ").splitlines():
        command = line.partition("#")[0].strip()
        if command.startswith("penlight "):
            run("bash", "-c", command)
        elif command:
            check_unrun_command(command)


def run_cmake(block, _names):
    """Sets up the project that a later C++ block is built in, against an installed library."""
    build()
    prefix = Path("prefix").resolve()
    run("cmake", "--install", BUILD, "--prefix", prefix, "--component", "library")
    start = "cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\nadd_executable(app app.cpp)\n"
    Path("CMakeLists.txt").write_text(start + block.code)
    Path("app.cpp").touch()
    run("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")


def run_cpp(block, names):
    lines = [line for line in block.code.splitlines() if line]
    if "cpp_declarations" not in names:  # it quotes the library
        sources = "".join(path.read_text() for path in ROOT.glob("src/**/*.cpp"))
        assert [line for line in lines if line not in sources] == []
        return
    includes = [line for line in lines if line.startswith("#include")]
    body = [line for line in lines if line not in includes]
    program = [*includes, "int main() {", names["cpp_declarations"], *body, "}"]
    Path("app.cpp").write_text("\n".join(program))
    run("cmake", "--build", "build")
    run("build/app")


def run_java(block, names):
    """A federated client is only compiled, since it needs a server."""
    build("maven --quiet compile")
    imports = "".join(f"import dev.penlight.{name};\n" for name in JAVA_IMPORTS)
    main = f"public static void main(String[] arguments) throws Exception {{\n{block.code}}}"
    fields = names.get("java_fields", "")
    Path("Block.java").write_text(f"{imports}class Block {{\n{fields}\n{main}\n}}")
    path = ":".join([".", *map(str, ROOT.glob("java/*/target/classes"))])
    run("javac", *(f"-J{option}" for option in QUICK_JVM), "-cp", path, "Block.java")
    if not re.search("(Flare|Flower)Client", block.code):
        names["printed"] = run("java", *QUICK_JVM, "-cp", path, "Block")


RUNNERS = {
    "python": run_python,
    "sh": run_shell,
    "cmake": run_cmake,
    "cpp": run_cpp,
    "java": run_java,
}
