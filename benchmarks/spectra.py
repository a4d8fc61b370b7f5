"""A log-mel front end and plain transforms, beside PyTorch and NumPy's pocketfft.

usage: spectra.py THREADS SECONDS
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import penlight
import torch
from tables import Line, cell, table
from torch import Tensor, nn
from turns import median_ms


class LogMel(nn.Module):
    def __init__(self, size: int, hop: int, bands: int) -> None:
        super().__init__()
        self.size, self.hop = size, hop
        self.window = nn.Buffer(torch.hann_window(size))
        self.filters = nn.Buffer(torch.rand(bands, size // 2 + 1))

    def forward(self, sound: Tensor) -> Tensor:
        spectrum = torch.stft(sound, self.size, self.hop, window=self.window, return_complex=True)
        return (self.filters @ spectrum.abs().square() + 1e-6).log()


class Magnitudes(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        magnitudes: Tensor = torch.fft.rfft(x).abs()
        return magnitudes


def timed(case: str, model: nn.Module, x: Tensor, threads: int, seconds: float) -> Line:
    array = x.numpy()
    with tempfile.TemporaryDirectory() as folder:
        torch.export.save(torch.export.export(model, (x,)), Path(folder) / "model.pt2")
        module = penlight.Module.load(Path(folder) / "model.pt2", threads=threads)
        jobs: dict[str, Callable[[], object]] = {
            "Penlight, ms": lambda: module.forward(array),
            "PyTorch": lambda: model(x),
        }
        if isinstance(model, Magnitudes):
            jobs["pocketfft, one thread"] = lambda: np.abs(np.fft.rfft(array))
        return {"Case": case} | {name: cell(ms) for name, ms in median_ms(jobs, seconds).items()}


def main() -> None:
    threads, seconds = int(sys.argv[1]), float(sys.argv[2])
    torch.set_num_threads(threads)
    cases = {
        "Log-mel, 1 s, windows of 400": (LogMel(400, 160, 40), (1, 16_000)),
        "Log-mel, 32 of 1 s, windows of 512": (LogMel(512, 160, 64), (32, 16_000)),
        "Log-mel, 30 s, windows of 400": (LogMel(400, 160, 80), (1, 480_000)),
        "Log-mel, 8 of 5 s, windows of 2,048": (LogMel(2048, 512, 128), (8, 110_250)),
        "64 transforms of 4,096": (Magnitudes(), (64, 4096)),
        "One of 1,048,576": (Magnitudes(), (1, 2**20)),
        "16 of 10,007, a prime": (Magnitudes(), (16, 10_007)),
    }
    lines = [
        timed(case, model, torch.randn(shape), threads, seconds)
        for case, (model, shape) in cases.items()
    ]
    print(table(lines))


if __name__ == "__main__":
    main()
