"""How CMake gets a third-party library."""

import shutil
import sys

import pytest
from commands import ROOT, attempt, environment_without, run

BROKEN = shutil.which("false")
NO_CLIENT = f"-DPENLIGHT_CONDA={BROKEN}"
NO_PYTHON = f"-DPython_EXECUTABLE={BROKEN}"
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(consumer NONE)
include({ROOT}/cmake/Dependencies.cmake)
penlight_require(cli11)
get_target_property(headers penlight::cli11 INTERFACE_INCLUDE_DIRECTORIES)
message(STATUS "Headers: ${{headers}}")
"""


@pytest.fixture
def configure(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)

    def configure(name, *options, runner=run):
        ignore_installed = "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF"
        command = ["cmake", "-S", tmp_path, "-B", tmp_path / name, ignore_installed, *options]
        return runner(*command, env=environment_without("CMAKE_PREFIX_PATH"))

    return configure


def test_rattler_stands_in_for_a_client_and_an_installed_copy_needs_neither(configure, tmp_path):
    prefix = tmp_path / "first/downloads/cli11-2.7.2"
    first = configure("first", NO_CLIENT, f"-DPython_EXECUTABLE={sys.executable}")
    assert f"Headers: {prefix}/include" in first
    assert (prefix / "include/CLI/CLI.hpp").is_file()

    second = configure("second", NO_CLIENT, NO_PYTHON, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert f"Headers: {prefix}/include" in second
    assert "Downloading" not in second


def test_when_every_way_fails_the_remedy_is_named(configure):
    result = configure("build", NO_CLIENT, NO_PYTHON, runner=attempt)
    message = " ".join(result.stdout.split())
    assert result.returncode == 1
    assert "Penlight needs cli11-2.7.2" in message
    assert "install CLI11 2.7 or later and add its prefix to CMAKE_PREFIX_PATH" in message
    assert "Headers:" not in message
