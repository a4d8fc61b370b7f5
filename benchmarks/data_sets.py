"""CPU time and memory of one epoch of `penlight train`, by kind and size of data set.

The model is one linear layer, so that reading the data is most of the work.
"""

import os
import re
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import penlight
import torch
from numpy.typing import NDArray
from PIL import Image

BLOCK = 1000
RANDOM = np.random.default_rng(0)


def pixels(count: int) -> NDArray[np.uint8]:
    """Half are 0, as in Fashion-MNIST."""
    block = RANDOM.integers(-256, 256, (BLOCK, 28, 28)).clip(0).astype(np.uint8)
    return np.tile(block, (count // BLOCK, 1, 1))


def labels(count: int) -> NDArray[np.uint8]:
    return RANDOM.integers(10, size=count, dtype=np.uint8)


def write_idx(path: Path, count: int) -> None:
    path.mkdir()
    for name, array in [("images-idx3", pixels(count)), ("labels-idx1", labels(count))]:
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        (path / f"train-{name}-ubyte").write_bytes(header + array.tobytes())


def write_npz(path: Path, count: int, method: int = zipfile.ZIP_STORED) -> None:
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, array in [("x.npy", pixels(count)), ("y.npy", labels(count))]:
            with archive.open(name, "w") as member:
                np.save(member, array)


def write_compressed_npz(path: Path, count: int) -> None:
    write_npz(path, count, zipfile.ZIP_DEFLATED)


def write_csv(path: Path, count: int) -> None:
    rows = np.column_stack([labels(BLOCK), pixels(BLOCK).reshape(BLOCK, -1)])
    block = "".join(",".join(map(str, row)) + "\n" for row in rows.tolist())
    header = ",".join(["label", *(f"pixel{i}" for i in range(28 * 28))])
    path.write_text(header + "\n" + block * (count // BLOCK))


def write_images(path: Path, count: int) -> None:
    image = path.with_suffix(".jpg")
    Image.fromarray(pixels(BLOCK)[0]).convert("RGB").resize((96, 96)).save(image)
    for index, label in enumerate(labels(count)):
        (path / str(label)).mkdir(parents=True, exist_ok=True)
        (path / f"{label}/{index}.jpg").write_bytes(image.read_bytes())


KINDS: dict[str, tuple[Callable[[Path, int], None], int]] = {
    "IDX": (write_idx, 60_000),
    "`.npz`": (write_npz, 60_000),
    "`.npz`, compressed": (write_compressed_npz, 60_000),
    "CSV": (write_csv, 6_000),
    "JPEG, 96 x 96": (write_images, 3_000),
}


def measure(command: list[str]) -> str:
    """The cells for CPU seconds, and for the peaks of allocated and of all resident memory."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    peaks = {"RssAnon": 0, "VmHWM": 0}
    while (ended := os.wait4(child.pid, os.WNOHANG))[0] == 0:
        status = Path(f"/proc/{child.pid}/status").read_text()
        for name, kib in re.findall(r"(RssAnon|VmHWM):\s*(\d+)", status):
            peaks[name] = max(peaks[name], int(kib))
        time.sleep(0.01)
    child.returncode = os.waitstatus_to_exitcode(ended[1])
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, command)
    seconds = ended[2].ru_utime + ended[2].ru_stime
    return f"{seconds:.2f} | {peaks['RssAnon'] / 1024:.1f} | {peaks['VmHWM'] / 1024:.0f}"


def main() -> None:
    net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(28 * 28, 10))
    print("| Data | Samples | CPU, s | Allocated, MiB | Resident, MiB |\n|---|--:|--:|--:|--:|")
    for kind, (write, usual) in KINDS.items():
        for count in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                model, data = Path(folder, "model.pt2"), Path(folder, "data")
                penlight.export(net, (torch.ones(2, 1, 28, 28),), model)
                write(data, count)
                options = f"--threads 1 --lr 1e-6 --json --out {folder}/out".split()
                cells = measure(["penlight", "train", str(model), "--data", str(data), *options])
                print(f"| {kind} | {count:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
