"""Flower's programs as processes on loopback, in an environment that has no PyTorch."""

import contextlib
import importlib.metadata
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def environment_without_torch(folder: Path) -> dict[str, str]:
    """Makes a virtual environment of links to all the other packages, and gives its variables."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    sources = [Path(path) for path in sys.path if path.endswith("-packages")]
    for entry in (entry for source in sources for entry in source.glob("*")):
        if "torch" not in entry.name and not (packages / entry.name).is_symlink():
            (packages / entry.name).symlink_to(entry)
    # Flower's programs start each other by name.
    for program in importlib.metadata.distribution("flwr").entry_points:
        script = folder / "bin" / program.name
        call = f"from {program.module} import {program.attr} as main\nraise SystemExit(main())"
        script.write_text(f"#!/usr/bin/env python\n{call}\n")
        script.chmod(0o755)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("FLWR_")}
    variables |= {
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        # Flower starts a process for every message, which is far slower without bytecode.
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "PYTHONUNBUFFERED": "1",
        "OMP_NUM_THREADS": "1",
        "no_proxy": LOOPBACK,
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    }
    check = "import importlib.util, sys; sys.exit(importlib.util.find_spec('torch') is not None)"
    if subprocess.run(["python", "-c", check], env=variables, cwd=folder).returncode:
        raise RuntimeError("PyTorch could not be left out of the devices' environment")
    return variables


class Machine:
    """A stand-in for one computer: a home folder, a log, and processes that all end together."""

    def __init__(self, home: Path, variables: dict[str, str]) -> None:
        home.mkdir()
        self.home = home
        self.killed = False
        self._variables = variables | {"HOME": str(home), "FLWR_HOME": str(home)}
        self._log = home / "log.txt"
        self._log.touch()
        # It kills its group once its input closes, so nothing outlives even a killed simulation.
        self._leader = subprocess.Popen(
            ["sh", "-c", "read _; kill -KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        self._processes: list[subprocess.Popen[bytes]] = []

    def start(self, *command: str) -> None:
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.home,
                env=self._variables,
                process_group=self._leader.pid,
            )
        self._processes.append(process)

    def start_service(self, program: str, port: int, *options: str) -> None:
        """A SuperLink or a SuperNode, with the SuperExec that runs its apps.

        A SuperLink would start its own SuperExec, but outside the process group.
        """
        address = ("--host", LOOPBACK, "--port", str(port))
        self.start(program, "--insecure", "--isolation", "process", *address, *options)
        self.start("flower-superexec", "--insecure", "--runtime-api-address", f"{LOOPBACK}:{port}")

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def has_exited(self) -> bool:
        """Whether any of its programs has."""
        return any(process.poll() is not None for process in self._processes)

    def kill(self) -> None:
        if not self.killed:
            os.killpg(self._leader.pid, signal.SIGKILL)
            self.killed = True
        self._leader.communicate()
        for process in self._processes:
            process.wait()
