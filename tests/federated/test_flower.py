"""The short form of examples/federated/simulate.py, on Flower's real SuperLink and SuperNodes."""

import contextlib
import ipaddress
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

SIMULATE = Path(__file__).parents[2] / "examples/federated/simulate.py"


@pytest.fixture
def simulate(tmp_path):
    """Starts the script with a home and a temporary folder of its own, to see what it leaves."""
    runs = []

    def start(*options):
        for name in ("home", "tmp"):
            (tmp_path / name).mkdir()
        folders = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, SIMULATE, *options]
        runs.append(subprocess.Popen(command, env=os.environ | folders, **pipes))
        return runs[-1]

    yield start
    for run in runs:
        run.kill()
    assert not list((tmp_path / "home").iterdir())
    assert not list((tmp_path / "tmp").glob("penlight-*"))


def read_until(run, text):
    log = ""
    while text not in log:
        line = run.stderr.readline()
        assert line, log
        log += line
    return log


def addresses_of(processes):
    addresses = set()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            for connection in process.net_connections():
                addresses |= {end.ip for end in (connection.laddr, connection.raddr) if end}
    return addresses


def assert_ended(processes):
    assert processes
    _, alive = psutil.wait_procs(processes, timeout=1)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def test_a_device_killed_in_mid_round_does_not_stop_the_run(simulate):
    run = simulate("--json", "--rounds=2", "--epochs=1", "--kill-in-round=1")
    log = read_until(run, "killed supernode-3")
    processes = psutil.Process(run.pid).children(recursive=True)
    addresses = addresses_of(processes)
    output, rest = run.communicate()
    log += rest
    assert run.returncode == 0, log
    assert_ended(processes)
    assert addresses and all(ipaddress.ip_address(address).is_loopback for address in addresses)
    assert "aggregate_train: Received 3 results and 1 failures" in log
    assert "aggregate_evaluate: Received 3 results and 0 failures" in log
    result = json.loads(output.splitlines()[-1])
    assert result["updates"] == [3, 3]
    assert result["accuracy"] > 0.6  # Guessing gives 0.1.


def test_a_signal_stops_all_that_it_started(simulate):
    run = simulate("--nodes=2")
    read_until(run, "started a SuperLink")
    processes = psutil.Process(run.pid).children(recursive=True)
    run.terminate()
    run.communicate()
    assert run.returncode == 128 + signal.SIGTERM
    assert_ended(processes)
