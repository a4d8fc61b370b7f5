"""Times a training step in Penlight and in its peers, in turn, each in a process of its own.

Writes results.json, results.md and chart.svg. Penlight's times are those of `penlight bench`, but
xor's, which is timed through Python: there the cost of the call is what matters.
"""

import argparse
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import chart
from results import MODES, Results, Row, markdown

HERE = Path(__file__).resolve().parent
# Those of workloads.py, whose import would keep PyTorch in memory beside every measurement.
WORKLOADS = ("xor", "mlp", "mnist_cnn", "mobilenet_v2", "resnet18", "tiny_llama", "lora_135m")


class MeasurementError(Exception):
    pass


def last_line_as_json(*command: object) -> Any:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if result.returncode != 0:
        errors = re.findall(r"^(?:[\w.]+(?:Error|Exception)|penlight):\s+.*", result.stderr, re.M)
        reason = errors[-1] if errors else f"exit status {result.returncode}"
        raise MeasurementError(" ".join(reason.split())[:200])
    return json.loads(result.stdout.splitlines()[-1])


def describe_machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = names[0] if names else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, PyTorch {importlib.metadata.version('torch')}"


class Workload:
    def __init__(self, name: str, folder: Path, options: argparse.Namespace) -> None:
        self.name, self.folder, self.options = name, folder, options
        self.sgd: dict[str, float] = {}

    def in_python(self, mode: str, threads: int) -> dict[str, float]:
        python = self.options.executorch_python if mode == "executorch" else sys.executable
        arguments = [self.name, mode, threads, self.options.seconds, self.folder]
        return dict(last_line_as_json(python, HERE / "measure.py", *arguments))

    def in_penlight(self, threads: int) -> dict[str, float]:
        self.sgd = self.sgd or self.in_python("export", threads)
        figures = last_line_as_json(
            "penlight", "bench", self.folder / "model.pt2", "--json",
            "--data", self.folder / "batch.safetensors",
            "--lr", self.sgd["lr"], "--momentum", self.sgd["momentum"],
            "--threads", threads, "--seconds", self.options.seconds,
        )  # fmt: skip
        if self.name == "xor":
            figures["step_ms"] = self.in_python("penlight", threads)["step_ms"]
        return dict(figures)

    def measure(self, row: Row, mode: str) -> None:
        """Keeps the mode's fastest round."""
        label = f"{self.name}, threads: {row.threads}, {mode}"
        try:
            ours = mode == "penlight"
            figures = self.in_penlight(row.threads) if ours else self.in_python(mode, row.threads)
        except MeasurementError as error:
            row.failures[mode] = str(error)
            print(f"{label}: {error}", file=sys.stderr)
            return
        print(f"{label}: {figures['step_ms']:.4g} ms", file=sys.stderr)
        if figures["step_ms"] < (row.figure(mode) or float("inf")):
            row.figures[mode] = figures


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--seconds", type=float, default=2, help="of each measurement; default: 2")
    parser.add_argument("--rounds", type=int, default=1, help="the fastest counts; default: 1")
    parser.add_argument(
        "--executorch-python", default=sys.executable, help="a Python that has executorch"
    )
    parser.add_argument("--kernel-benchmark", required=True, help="measures the peak FMA rate")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    results = Results(describe_machine())
    peaks = dict.fromkeys(options.threads, 0.0)
    for name in options.workloads:
        with tempfile.TemporaryDirectory(dir=options.out) as folder:
            workload = Workload(name, Path(folder), options)
            for threads in options.threads:
                peak, sustained = last_line_as_json(
                    options.kernel_benchmark, "--peak", "--threads", threads
                )
                peaks[threads] = max(peaks[threads], peak)
                row = Row(name, threads, peak, sustained)
                for mode in list(options.modes) * options.rounds:
                    if mode not in row.failures:
                        workload.measure(row, mode)
                results.rows.append(row)
        # A busy moment can only lower a reading of the peak, and that would flatter our share.
        for row in results.rows:
            row.peak_gflops = peaks[row.threads]
        results.save(options.out / "results.json")

    tables = markdown(results)
    print(tables, end="")
    (options.out / "results.md").write_text(tables)
    chart.draw(results, options.out / "chart.svg")
    print(f"the results are in {options.out}", file=sys.stderr)
    return 1 if any("penlight" in row.failures for row in results.rows) else 0


if __name__ == "__main__":
    sys.exit(main())
