"""Times the workloads' training steps in Penlight and in its peers, each in a process of its own.

Penlight's times are those of `penlight bench`, but xor's, which is timed through Python: there the
cost of the call is what matters.
"""

import importlib.metadata
import os
import platform
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import chart
from command import MeasurementError, bench, json_of, output_of
from optimizer import LEARNING_RATE, MOMENTUM
from results import PENLIGHT_MODES, Results, Row, markdown
from tables import cell, table

HERE = Path(__file__).resolve().parent
# Those of workloads.py, whose import would keep PyTorch in memory beside every measurement; each
# with the widths that its frozen weights are also stored in.
WORKLOADS = {
    "xor": (),
    "mlp": (),
    "mnist_cnn": (),
    "mobilenet_v2": (),
    "resnet18": (),
    "resnet18_head": ("int8",),
    "grouped": (),
    "shuffled": (),
    "depthwise": (),
    "audio": (),
    "encoder": (),
    "lstm": (),
    "gru": (),
    "tiny_llama": (),
    "lora_135m": ("int8", "int4"),
}
KERNELS_SHOWN = 4


def describe_machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = names[0] if names else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, PyTorch {importlib.metadata.version('torch')}"


class Workload:
    def __init__(self, name: str, options: Namespace) -> None:
        self.name, self.options = name, options
        self.folder: Path = options.files / name

    def modes(self) -> list[str]:
        """Those of the chosen ones that apply to it."""
        absent = {"int8", "int4"} - set(WORKLOADS[self.name])
        return [mode for mode in self.options.modes if mode not in absent]

    def file(self, weights: str) -> Path:
        path = self.folder / f"{weights}.pt2"
        if not path.exists():
            output_of(sys.executable, HERE / "export.py", self.name, weights, self.folder)
        return path

    def in_command(
        self, mode: str, threads: int, *more: object, program: object = "penlight"
    ) -> dict[str, Any]:
        weights, precision = PENLIGHT_MODES[mode]
        return bench(
            self.file(weights), "--data", self.folder / "batch.safetensors",
            "--lr", LEARNING_RATE, "--momentum", MOMENTUM,
            "--threads", threads, "--seconds", self.options.seconds,
            *(["--precision", precision] if precision else []), *more,
            program=program,
        )  # fmt: skip

    def in_python(self, mode: str, threads: int) -> dict[str, Any]:
        python = self.options.executorch_python if mode == "executorch" else sys.executable
        arguments = [self.name, mode, threads, self.options.seconds, self.folder]
        return json_of(python, HERE / "measure.py", *arguments)

    def figures(self, mode: str, threads: int) -> dict[str, Any]:
        if mode not in PENLIGHT_MODES:
            return self.in_python(mode, threads)
        figures = self.in_command(mode, threads)
        if self.name == "xor":
            figures["step_ms"] = self.in_python(mode, threads)["step_ms"]
        return figures

    def measure(self, row: Row, mode: str) -> None:
        """Keeps the mode's fastest round."""
        label = f"{self.name}, threads: {row.threads}, {mode}"
        try:
            figures = self.figures(mode, row.threads)
        except MeasurementError as error:
            row.failures[mode] = str(error)
            print(f"{label}: {error}", file=sys.stderr)
            return
        print(f"{label}: {figures['step_ms']:.4g} ms", file=sys.stderr)
        if figures["step_ms"] < (row.figure(mode) or float("inf")):
            row.figures[mode] = figures


def time_steps(options: Namespace) -> Results:
    """Also writes results.json, as it goes, and chart.svg."""
    results = Results(describe_machine())
    for name in options.workloads:
        workload = Workload(name, options)
        for threads in options.threads:
            results.peaks.append(json_of(options.kernel_benchmark, "--peak", "--threads", threads))
            row = Row(name, threads)
            for mode in workload.modes() * options.rounds:
                if mode not in row.failures:
                    workload.measure(row, mode)
            results.rows.append(row)
        results.save(options.out / "results.json")
    chart.draw(results, options.out / "chart.svg")
    return results


def step(options: Namespace) -> str:
    """A training step in float32 and in mixed precision, beside the peers."""
    results = time_steps(options)
    if any(mode in PENLIGHT_MODES for row in results.rows for mode in row.failures):
        raise MeasurementError(f"Penlight failed in some workloads.\n\n{markdown(results)}")
    return markdown(results)


def profile(options: Namespace) -> str:
    """The kernels that take most of each workload's step."""
    lines = []
    for name in options.workloads:
        workload = Workload(name, options)
        for mode in filter(PENLIGHT_MODES.__contains__, workload.modes()):
            kernels = workload.in_command(mode, max(options.threads), "--profile")["kernels"]
            total = sum(kernel["ms"] for kernel in kernels)
            slowest = sorted(kernels, key=lambda kernel: -kernel["ms"])[:KERNELS_SHOWN]
            shares = ", ".join(f"{x['name']} {x['ms'] / total:.0%}" for x in slowest)
            line = {"Workload": f"`{name}`", "Mode": mode, "Where the time goes": shares}
            lines.append(line | {"ms": cell(total)})
    return table(lines, labels=3)
