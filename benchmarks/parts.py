"""The parts of the benchmark. Each gives Markdown, and its docstring's first line is its help."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from beside import ROOT, beside
from command import MeasurementError, json_of, output_of
from steps import HERE, profile, step
from tables import cell, table

Part = Callable[[Namespace], str]

# The folders of Debian's tuxpaint-stamps-default that hold photographs.
STAMPS = "animals clothes food hobbies household medical military plants sports town vehicles"


def script(name: str, *arguments: object, python: object = sys.executable) -> str:
    return output_of(python, HERE / name, *arguments).strip()


def products(options: Namespace) -> str:
    """Large square products, as a share of one core's peak."""
    report = output_of(options.kernel_benchmark, "--seconds", options.seconds, "square")
    rows = [re.findall(r"(\d+)%", line) for line in report.splitlines() if re.match(r" *1 x", line)]
    shares = [[int(share) for share in column] for column in zip(*rows, strict=True)]
    passes = zip(["Forward", "Input gradient", "Weight gradient"], shares, strict=True)
    return table([{name: f"{min(all_)}-{max(all_)}%" for name, all_ in passes}], labels=0)


def scaling(_: Namespace) -> str:
    """Compiling deep models, and two threads beside a busy process."""
    return script("scaling.py")


def growth(options: Namespace) -> str:
    """Long pooling, budgets, deep models and many shapes, each at two sizes."""
    return script("growth.py", options.files / "growth")


def attention(options: Namespace) -> str:
    """Attention's time and memory, by length."""
    return script("attention.py", "--seconds", options.seconds)


def state(_: Namespace) -> str:
    """Writing one row of a large buffer."""
    return script("state.py")


def embeddings(options: Namespace) -> str:
    """Sparse updates of a small table and a large one."""
    return script("embeddings.py", options.files / "tables", max(options.threads), options.seconds)


def spectra(options: Namespace) -> str:
    """Log-mel front ends and Fourier transforms beside PyTorch's."""
    return script("spectra.py", max(options.threads), options.seconds)


def privacy(options: Namespace) -> str:
    """Private steps beside Opacus's: their speed, and their accuracy on Fashion-MNIST."""
    threads = max(options.threads)
    speed = script("privacy.py", "speed", threads, options.seconds)
    return f"{speed}\n\n{script('privacy.py', 'accuracy', threads, 3)}"


def neon(_: Namespace) -> str:
    """The aarch64 loops in llvm-mca's models. It cross-builds the library."""
    return script("neon_model.py", ROOT / "build/linux-aarch64/libpenlight.so")


def inference(options: Namespace) -> str:
    """float32 inference beside XNNPACK. It installs ExecuTorch."""
    threads = max(options.threads)
    return script("inference.py", "--threads", threads, python=options.executorch_python)


def int8(options: Namespace) -> str:
    """int8 MobileNetV2 beside XNNPACK and PyTorch's engines. It installs ExecuTorch."""
    folder: Path = options.files / "mobilenet_int8"
    if not (folder / "mobilenet_xnnpack.pte").exists():
        script("int8/mobilenet.py", "export", folder, python=options.executorch_python)
    engines = {
        "penlight": ("Penlight", sys.executable),
        "executorch": ("ExecuTorch with XNNPACK", options.executorch_python),
        "x86": ("PyTorch, x86 engine", sys.executable),
        "qnnpack": ("PyTorch, QNNPACK engine", sys.executable),
    }
    settings = ["--threads", max(options.threads), "--seconds", options.seconds]
    times: dict[str, list[float]] = {title: [] for title, _ in engines.values()}
    for engine, (title, python) in list(engines.items()) * options.rounds:
        command = [python, HERE / "int8/mobilenet.py", "time", folder, engine, *settings]
        times[title].append(json_of(*command)[engine])
    return table([{"Engine": title, "ms": cell(min(all_))} for title, all_ in times.items()])


def agreement(options: Namespace) -> str:
    """int8 ResNet-18's classes beside PyTorch's. It installs ExecuTorch and fetches images."""
    stamps = ROOT / ".dev/stamps/usr/share/tuxpaint/stamps"
    folders = options.images or [stamps / name for name in STAMPS.split()]
    if absent := [folder for folder in folders if not folder.is_dir()]:
        raise MeasurementError(f"there is no folder {absent[0]}; name some with --images")
    arguments = [*folders, "--at-least", 0]  # the table is wanted whatever it shows
    return script("int8/resnet_agreement.py", *arguments, python=options.executorch_python)


def generation(options: Namespace) -> str:
    """SmolLM2's prompts and decoding beside llama.cpp, which it builds."""
    rows = [
        ("Penlight, int4", "int4.pt2", []),
        ("Penlight, int4 with LoRA", "int4-lora.pt2", []),
        ("Penlight, int8", "int8.pt2", []),
        ("llama.cpp, Q4_0", "Q4_0.gguf", []),
        ("llama.cpp, Q4_0, flash attention", "Q4_0.gguf", ["--flash-attention"]),
        ("llama.cpp, Q8_0", "Q8_0.gguf", []),
        ("llama.cpp, Q8_0, flash attention", "Q8_0.gguf", ["--flash-attention"]),
    ]
    folder: Path = options.files / "generation"
    peer = ["--llama-cpp", options.llama_cpp]
    for _, name, _ in rows:
        if not (folder / name).exists():
            script("generation/export_models.py", folder / name, *peer)
    runs: dict[str, list[dict[str, float]]] = {title: [] for title, _, _ in rows}
    remarks = set()
    for title, name, flags in rows * options.rounds:
        settings = [folder / name, "--threads", max(options.threads), *peer, *flags]
        *said, figures = script("generation/engines.py", *settings).splitlines()
        remarks |= {f"llama.cpp reports `{line.strip(' |')}`." for line in said}
        runs[title].append(json.loads(figures))
    lines = []
    for title, name, _ in rows:
        line = {"Engine": title, "File, MB": cell((folder / name).stat().st_size / 1e6)}
        for column in runs[title][0]:
            best = max if column.endswith("/s") else min
            line[column] = cell(best(run[column] for run in runs[title]))
        lines.append(line)
    return "\n\n".join([table(lines), *remarks])


def weights(_: Namespace) -> str:
    """The loss that low-bit weights add to a real model, which it downloads."""
    return script("quality.py", "weights")


def precision(options: Namespace) -> str:
    """Gradients and losses in mixed precision, of real models, which it downloads."""
    return script("quality.py", "precision", "--keep", options.files / "quality")


OF_THE_MANUAL: list[Part] = [
    step, profile, products, scaling, growth, attention, state, embeddings, spectra, privacy, neon,
    inference, int8, agreement, generation, weights, precision,
]  # fmt: skip
PARTS = {part.__name__: part for part in [*OF_THE_MANUAL, beside]}
