"""Times one workload's training step in this process, and prints one JSON object.

usage: measure.py WORKLOAD MODE THREADS SECONDS FOLDER

The mode "export" times nothing: it writes the model and its batch to FOLDER, for Penlight.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import workloads

Step = Callable[[], object]


def median_ms(step: Step, seconds: float) -> float:
    for _ in range(3):
        step()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def peak_rss_mib() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def export(name: str, folder: Path) -> None:
    from safetensors.torch import save_file

    model, batch = workloads.build(name)
    torch.export.save(torch.export.export(model, batch), folder / "model.pt2")
    save_file(
        {f"input.{i}": tensor for i, tensor in enumerate(batch)}, folder / "batch.safetensors"
    )


def pytorch_step(name: str, mode: str) -> Step:
    model, batch = workloads.build(name)
    if mode != "eager" and batch[0].dim() == 4:
        model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        batch = (batch[0].contiguous(memory_format=torch.channels_last), *batch[1:])
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.SGD(trainable, workloads.LEARNING_RATE, workloads.MOMENTUM, fused=True)
    forward = torch.compile(model) if mode == "compile" else model

    def step() -> None:
        optimizer.zero_grad()
        forward(*batch).backward()
        optimizer.step()

    return step


def executorch_step(name: str, threads: int) -> Step:
    """Its training module through its own Python bindings, with the kernels that its wheel has."""
    from executorch.exir import to_edge
    from executorch.extension import training
    from executorch.extension.pybindings.portable_lib import _unsafe_reset_threadpool
    from torch.export.experimental import _export_forward_backward

    model, batch = workloads.build(name)
    joint = _export_forward_backward(torch.export.export(model, batch, strict=True))
    program = to_edge(joint).to_executorch().buffer
    _unsafe_reset_threadpool(threads)
    module = training._load_for_executorch_for_training_from_buffer(program)
    module.forward_backward("forward", batch)  # it has no parameters before its first call
    optimizer = training.get_sgd_optimizer(
        module.named_parameters(), workloads.LEARNING_RATE, workloads.MOMENTUM, 0, 0, False
    )

    def step() -> object:
        module.forward_backward("forward", batch)
        optimizer.step(module.named_gradients())
        return program  # the module borrows it

    return step


def penlight_step(name: str, threads: int, folder: Path) -> Step:
    import penlight

    batch = [tensor.numpy() for tensor in workloads.build(name)[1]]
    module = penlight.TrainingModule.load(folder / "model.pt2", threads=threads)
    optimizer = penlight.SGD(module.named_parameters(), workloads.LEARNING_RATE, workloads.MOMENTUM)
    return lambda: module.step(optimizer, *batch)


def measure(name: str, mode: str, threads: int, seconds: float, folder: Path) -> dict[str, float]:
    torch.set_num_threads(threads)
    if mode == "export":
        export(name, folder)
        return {"lr": workloads.LEARNING_RATE, "momentum": workloads.MOMENTUM}
    if mode == "penlight":
        step = penlight_step(name, threads, folder)
    elif mode == "executorch":
        step = executorch_step(name, threads)
    else:
        step = pytorch_step(name, mode)
    return {"step_ms": median_ms(step, seconds), "peak_rss_mib": peak_rss_mib()}


if __name__ == "__main__":
    name, mode, threads, seconds, folder = sys.argv[1:]
    print(json.dumps(measure(name, mode, int(threads), float(seconds), Path(folder))))
