"""A step on a table of 32 columns, with batches of 256 rows drawn at random.

usage: embeddings.py FOLDER THREADS SECONDS
"""

import itertools
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import penlight
import torch
from command import output_of
from growth import MeanSquare, exported
from tables import cell, table
from torch import nn
from turns import median_ms

WIDTH = 32
BATCH_SIZE = 256
SIZES = (10_000, 1_000_000)


def stepper(path: Path, rows: int, name: str, is_fused: bool, threads: int) -> Callable[[], object]:
    module = penlight.TrainingModule.load(path, threads=threads)
    optimizer = getattr(penlight, name)(module.named_parameters(), lr=1e-3)
    batches = itertools.cycle(np.random.default_rng(0).integers(rows, size=(20_000, BATCH_SIZE)))

    def step() -> None:
        if is_fused:
            module.step(optimizer, next(batches))
        else:
            module.forward_backward(next(batches))
            optimizer.step()

    return step


def peak_bytes(path: Path, data: Path, name: str, threads: int) -> int:
    """Of a process that writes every row and then saves the table."""
    command = ["penlight", "train", path, "--data", data, "--out", data.with_name("out")]
    options = ["--optimizer", name.lower(), "--threads", threads]
    # A child's peak starts at its parent's size, so a bare interpreter stands between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(output_of(sys.executable, "-c", measure, *command, *options).split()[-1])


def main() -> None:
    folder, threads, seconds = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    ids = torch.zeros(BATCH_SIZE, dtype=torch.int64)
    paths = {
        rows: exported(
            folder / f"{rows}.pt2", MeanSquare(nn.Embedding(rows, WIDTH, sparse=True)), ids
        )
        for rows in SIZES
    }
    data = folder / "rows.npy"
    np.save(data, np.random.default_rng(0).permutation(SIZES[1]))
    lines = []
    for name, is_fused in itertools.product(["SGD", "Adagrad", "SparseAdam"], [True, False]):
        steps = {str(rows): stepper(paths[rows], rows, name, is_fused, threads) for rows in SIZES}
        small, large = median_ms(steps, seconds).values()
        line = {
            "Optimiser": name,
            "Calls": "`step`" if is_fused else "`forward_backward` and `step`",
            "10,000 rows, µs": cell(1e3 * small),
            "1,000,000 rows, µs": cell(1e3 * large),
        }
        if is_fused:
            peak = peak_bytes(paths[SIZES[1]], data, name, threads)
            line["Peak over the table"] = cell(peak / (SIZES[1] * WIDTH * 4))
        lines.append(line)
    print(table(lines, labels=2))


if __name__ == "__main__":
    main()
