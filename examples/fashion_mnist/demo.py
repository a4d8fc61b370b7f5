"""Trains a small convolutional net on Fashion-MNIST with `penlight train`.

PyTorch only saves the untrained model, and checks the trained weights afterwards.
"""

import argparse
import gzip
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

LEAST_ACCURACY = 0.80


def make_net() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 10, 5), nn.MaxPool2d(2), nn.ReLU(),
        nn.Conv2d(10, 20, 5), nn.Dropout2d(), nn.MaxPool2d(2), nn.ReLU(),
        nn.Flatten(), nn.Linear(320, 50), nn.ReLU(), nn.Dropout(), nn.Linear(50, 10),
    )  # fmt: skip


def save_model(net: nn.Module, path: Path) -> None:
    """The forward pass alone, for any batch size. Penlight adds the loss and the backward pass."""
    images = torch.zeros(64, 1, 28, 28)
    program = torch.export.export(net, (images,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    torch.export.save(program, path)


def train(model: Path, data: Path, weights: Path, lr: str, schedule: str) -> int:
    command = ["penlight", "train", str(model), "--data", str(data), "--out", str(weights)]
    command += ["--epochs", "3", "--batch-size", "64", "--momentum", "0.9"]
    command += ["--lr", lr, "--schedule", schedule]
    print("$", shlex.join(command), flush=True)
    return subprocess.run(command, check=False).returncode


def read_idx(path: Path, header_size: int) -> torch.Tensor:
    content = (
        path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
    )
    return torch.tensor(np.frombuffer(content, np.uint8, offset=header_size))


@torch.no_grad()
def accuracy_in_pytorch(net: nn.Module, data: Path) -> float:
    images = read_idx(data / "t10k-images-idx3-ubyte", 16).view(-1, 1, 28, 28) / 255
    labels = read_idx(data / "t10k-labels-idx1-ubyte", 8)
    predictions = torch.cat([net.eval()(batch).argmax(1) for batch in torch.split(images, 500)])
    return (predictions == labels).double().mean().item()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of IDX files")
    parser.add_argument(
        "--out", type=Path, required=True, help="a folder for the model and weights"
    )
    # At a constant rate, the last few batches move the accuracy by a point or two.
    parser.add_argument("--lr", default="0.04", help="the first learning rate")
    parser.add_argument("--schedule", default="cosine", help="how it falls, or constant")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    model, weights = arguments.out / "model.pt2", arguments.out / "weights.safetensors"

    torch.manual_seed(0)
    net = make_net()
    save_model(net, model)
    print(f"saved the untrained model to {model}")
    if status := train(model, arguments.data, weights, arguments.lr, arguments.schedule):
        return status

    net.load_state_dict(load_file(weights))
    accuracy = accuracy_in_pytorch(net, arguments.data)
    print(f"test accuracy of those weights in PyTorch: {accuracy:.2%}")
    if accuracy < LEAST_ACCURACY:
        print(f"expected at least {LEAST_ACCURACY:.0%}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
