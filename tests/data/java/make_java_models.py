"""Writes this folder's .pt2 files. Run it with `./dev run python`.

two_methods.pte is not among them: ExecuTorch 1.4.1 wrote it.
"""

import gzip
import io
import re
import struct
import zipfile
from pathlib import Path

import torch
from torch import nn

HERE = Path(__file__).parent


class Dot(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([1.0, 2.0, 3.0]))

    def forward(self, x):
        return (x * self.weight).sum()


class Echo(nn.Module):
    def forward(self, mask, pixels, counts, values, times):
        return ~mask, pixels + 1, counts * times, values * 2


class Tied(nn.Module):
    """One weight has two names, and the batch norm has buffers that training writes."""

    def __init__(self):
        super().__init__()
        self.first, self.second = Dot(), Dot()
        self.second.weight = self.first.weight
        self.norm = nn.BatchNorm1d(3, affine=False)

    def forward(self, x):
        return self.first(x) + self.second(self.norm(x))


def mnist():
    return nn.Sequential(
        nn.Conv2d(1, 10, 5), nn.MaxPool2d(2), nn.ReLU(),
        nn.Conv2d(10, 20, 5), nn.Dropout2d(), nn.MaxPool2d(2), nn.ReLU(),
        nn.Flatten(), nn.Linear(320, 50), nn.ReLU(), nn.Dropout(), nn.Linear(50, 10),
    )  # fmt: skip


def large():
    """A frozen table of 96 MiB, which is zero but for its last row, under a trainable head."""
    table = nn.Embedding.from_pretrained(torch.zeros(96 * 1024, 256))
    table.weight[-1] = 1
    head = nn.Linear(256, 1, bias=False)
    nn.init.ones_(head.weight)
    return nn.Sequential(table, head)


def save(path, model, inputs, *, dynamic=True):
    """Without the folders in the stack traces, and with entries aligned as PyTorch aligns them."""
    shapes = [{0: torch.export.Dim("batch")} for _ in inputs] if dynamic else None
    saved = io.BytesIO()
    torch.export.save(torch.export.export(model, inputs, dynamic_shapes=shapes), saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith(".json"):
                content = re.sub(rb'File \\"[^"]*/', rb'File \\"', content)
            entry = zipfile.ZipInfo(name)
            # The header has 30 bytes and the name; the padding has 4 bytes of its own.
            padding = -(target.start_dir + len(name) + 34) % 64
            entry.extra = b"FB" + struct.pack("<H", padding) + bytes(padding)
            if "sample_inputs" not in name:
                target.writestr(entry, content)


if __name__ == "__main__":
    torch.manual_seed(0)
    save(HERE / "mnist.pt2", mnist(), (torch.zeros(2, 1, 28, 28),))
    save(HERE / "dot.pt2", Dot(), (torch.zeros(3),), dynamic=False)
    save(HERE / "tied.pt2", Tied(), (torch.zeros(2, 3),))
    examples = [
        torch.zeros(2, dtype=t) for t in (torch.bool, torch.uint8, torch.int64, torch.float)
    ]
    save(HERE / "echo.pt2", Echo(), (*examples, torch.tensor(1)), dynamic=False)
    unpacked = HERE / "large.pt2"
    save(unpacked, large(), (torch.tensor([0, 1]),))
    (HERE / "large.pt2.gz").write_bytes(gzip.compress(unpacked.read_bytes(), mtime=0))
    unpacked.unlink()
