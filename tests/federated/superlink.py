"""A real SuperLink on loopback, and Java programs that join it."""

import contextlib
import json
import pickle
import subprocess
import time
from pathlib import Path

from deployment import LOOPBACK, Machine, environment_without_torch, free_ports, is_listening

ROOT = Path(__file__).parents[2]
TEST_APP = Path(__file__).parent / "app"
JAVA_PATH = ["core/target/classes", "flower/target/classes", "flower/target/dependency/*"]
LIMIT_SECONDS = 600  # only ends a hang


class Federation(contextlib.ExitStack):
    """Its machines live in one folder, and are killed on leaving."""

    def __init__(self, folder, variables=None):
        super().__init__()
        self.folder = folder
        self.variables = variables or environment_without_torch(folder / "environment")
        (self.port,) = free_ports(1)
        self.address = f"{LOOPBACK}:{self.port}"
        self.url = f"http://{self.address}"
        self.executor = None
        self._trust = "insecure = true"
        self._machines = []

    def machine(self, name):
        made = Machine(self.folder / f"{len(self._machines)}-{name}", self.variables)
        self._machines.append(made)
        self.callback(made.kill)
        return made

    def start_superlink(self, *options, tls=None):
        """`tls` is the files of a self-signed certificate and of its key.

        The SuperExec that runs the server's app is `executor`, which outlives its SuperLink.
        """
        serving = trusting = ["--insecure"]
        if tls:
            certificate, key = map(str, tls)
            serving = ["--ssl-keyfile", key, "--ssl-certfile", certificate]
            serving += ["--ssl-ca-certfile", certificate]
            trusting = ["--root-certificates", certificate]
            self.url = f"https://{self.address}"
            self._trust = f'root-certificates = "{certificate}"'
        server = self.machine("superlink")
        address = ("--host", LOOPBACK, "--port", str(self.port))
        server.start("flower-superlink", "--isolation", "process", *address, *serving, *options)
        if self.executor is None or self.executor.killed:
            self.executor = self.machine("superexec")
            self.executor.start(
                "flower-superexec", "--runtime-api-address", self.address, *trusting
            )
        self.wait_until(lambda: is_listening(self.port), server)
        return server

    def flwr(self, *arguments):
        user = self.machine("user")
        connection = f'[superlink.loopback]\naddress = "{self.address}"\n{self._trust}\n'
        (user.home / "config.toml").write_text(connection)
        user.start("flwr", *map(str, arguments), "loopback")
        return user

    def submit(self, app=TEST_APP, **config):
        """Starts a run. The machine that it gives shows the run's log, and exits at its end."""
        if app == TEST_APP:
            config["folder"] = self.folder
        settings = [
            f"{k.replace('_', '-')}={json.dumps(v, default=str)}" for k, v in config.items()
        ]
        return self.flwr("run", "--stream", "--run-config", " ".join(settings), app)

    def result(self, user):
        """Of a run of the tests' own app."""
        self.wait_until(user.has_exited)
        assert (self.folder / "result.pickle").exists(), self.logs()
        return pickle.loads((self.folder / "result.pickle").read_bytes())

    def start_java(self, source, main, *arguments, **properties):
        path = ":".join([str(self.folder), *(f"{ROOT}/java/{part}" for part in JAVA_PATH)])
        if not (self.folder / f"{main.replace('.', '/')}.class").exists():
            subprocess.run(["javac", "-cp", path, "-d", self.folder, source], check=True)
        properties["penlight.library"] = ROOT / "build/dev/libpenlight.so"
        options = [f"-D{name}={value}" for name, value in properties.items()]
        device = self.machine("java")
        device.start(
            "java", "-Xmx256m", "-cp", path, *options, main, self.url, *map(str, arguments)
        )
        return device

    def wait_until(self, condition, *needed):
        """Fails at once if a machine that it needs has stopped."""
        deadline = time.monotonic() + LIMIT_SECONDS
        while True:
            stopped = any(machine.has_exited() for machine in needed)
            if condition():
                return
            assert not stopped and time.monotonic() < deadline, self.logs()
            time.sleep(0.05)

    def wait_for(self, machine, text):
        self.wait_until(lambda: text in machine.log(), machine)

    def logs(self):
        return "".join(f"\n== {m.home.name}\n{m.log()[-2500:]}" for m in self._machines)
