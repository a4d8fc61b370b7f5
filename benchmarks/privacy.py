"""Private steps beside plain ones and Opacus's, and the accuracy of both on Fashion-MNIST.

usage: privacy.py speed THREADS SECONDS | privacy.py accuracy THREADS RUNS
"""

import copy
import gzip
import os
import statistics
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import opacus
import penlight
import torch
import workloads
from opacus.accountants.utils import get_noise_multiplier
from tables import Line, cell, table
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset
from turns import median_ms

FOLDER = tempfile.TemporaryDirectory()
OPACUS_MODES = ["hooks", "functorch", "ew", "ghost"]


class LastToken(nn.Module):
    """A Llama's scores for the next token: Opacus's ghost clipping takes one label an example."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, tokens: Tensor) -> Tensor:
        scores: Tensor = self.net(input_ids=tokens, logits_to_keep=1).logits[:, 0]
        return scores


def lora() -> workloads.Workload:
    model, (tokens, _) = workloads.with_adapters(workloads.tiny_llama())
    tokens = torch.randint(4096, (16, tokens.shape[1]))
    return workloads.Classifier(LastToken(model.get_submodule("net"))), (
        tokens,
        tokens[:, 0].clone(),
    )


def export(net: nn.Module, x: Tensor) -> Path:
    path = Path(tempfile.mkdtemp(dir=FOLDER.name)) / "model.pt2"
    penlight.export(copy.deepcopy(net), (x,), path)
    return path


def in_opacus(
    net: nn.Module, data: TensorDataset, batch_size: int, mode: str, noise: float, lr: float
) -> Any:
    """A step on a batch, the model, its Poisson loader and its accountant."""
    net, engine, loss = (
        copy.deepcopy(net),
        opacus.PrivacyEngine(accountant="rdp"),
        nn.CrossEntropyLoss(),
    )
    net, optimizer, *rest = engine.make_private(
        module=net,
        optimizer=torch.optim.SGD([p for p in net.parameters() if p.requires_grad], lr),
        criterion=loss,
        data_loader=DataLoader(data, batch_size),
        noise_multiplier=noise,
        max_grad_norm=1.0,
        grad_sample_mode=mode,
    )
    criterion = rest[0] if mode == "ghost" else loss

    def step(x: Tensor, labels: Tensor) -> None:
        optimizer.zero_grad()
        criterion(net(x), labels).backward()
        optimizer.step()

    return step, net, rest[-1], engine


def speed(name: str, workload: workloads.Workload, threads: int, seconds: float) -> Line:
    net, (x, labels) = workload[0].get_submodule("net"), workload[1]
    path = export(net, x)

    def ours(noise: float | None) -> Callable[[], object]:
        module = penlight.TrainingModule.load(path, loss="cross_entropy", threads=threads)
        optimizer = penlight.SGD(module.named_parameters(), lr=1e-4)
        if noise is not None:
            optimizer.make_private(noise, 1.0, len(x), 100 * len(x))
        batch = x.numpy(), labels.numpy()
        return lambda: module.step(optimizer, *batch)

    def theirs(mode: str) -> Callable[[], object]:
        step = in_opacus(net, TensorDataset(x, labels), len(x), mode, 1.0, 1e-4)[0]
        step(x, labels)
        return lambda: step(x, labels)

    jobs = {"plain": ours(None), "clipped": ours(0), "private": ours(1)}
    for mode in OPACUS_MODES:
        try:
            jobs[mode] = theirs(mode)
        except (RuntimeError, NotImplementedError, ValueError, TypeError) as error:
            print(f"Opacus's {mode} fails on {name}: {error!r:.150}", file=sys.stderr)
    times = median_ms(jobs, seconds)
    best = min(times.keys() & OPACUS_MODES, key=times.__getitem__)
    return {
        "Workload": f"`{name}`",
        "Opacus's best mode": best,
        "Plain, ms": cell(times["plain"]),
        "Clipped": cell(times["clipped"]),
        "With noise": cell(times["private"]),
        "Opacus": cell(times[best]),
        "Clipped over plain": cell(times["clipped"] / times["plain"]),
        "Against Opacus": cell(times[best] / times["private"], "x"),
    }


def fashion_mnist(split: str) -> TensorDataset:
    def read(kind: str, header: int) -> Tensor:
        path = Path(os.environ["PENLIGHT_FASHION_MNIST"]) / f"{split}-{kind}-ubyte.gz"
        return torch.tensor(np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8)[header:])

    images = (read("images-idx3", 16).reshape(-1, 1, 28, 28) / 255 - 0.29) / 0.35
    return TensorDataset(images, read("labels-idx1", 8).long())


def accuracy(threads: int, runs: int) -> list[Line]:
    """The small tanh network of Papernot and others (2021), for five epochs at epsilon 3."""
    epochs, batch_size, lr, delta = 5, 500, 2.0, 1e-5
    train, (test_x, test_labels) = fashion_mnist("train"), fashion_mnist("t10k").tensors
    noise = get_noise_multiplier(
        target_epsilon=3, target_delta=delta, sample_rate=batch_size / len(train), epochs=epochs
    )
    results: dict[str, list[tuple[float, float]]] = {"Penlight": [], "Opacus": []}

    def record(name: str, scores: Tensor, epsilon: float) -> None:
        results[name].append(
            (100 * float((scores.argmax(1) == test_labels).float().mean()), epsilon)
        )

    for seed in range(runs):
        torch.manual_seed(seed)
        net = nn.Sequential(
            nn.Conv2d(1, 16, 8, 2, 2), nn.Tanh(), nn.MaxPool2d(2, 1),
            nn.Conv2d(16, 32, 4, 2), nn.Tanh(), nn.MaxPool2d(2, 1),
            nn.Flatten(), nn.Linear(512, 32), nn.Tanh(), nn.Linear(32, 10),
        )  # fmt: skip
        module = penlight.TrainingModule.load(
            export(net, test_x[:8]), loss="cross_entropy", threads=threads
        )
        optimizer = penlight.SGD(module.named_parameters(), lr=lr)
        optimizer.make_private(noise, 1.0, batch_size, len(train))
        for _ in range(epochs * len(train) // batch_size):
            module.step(optimizer, *train[optimizer.sample_batch()])
        record("Penlight", torch.from_numpy(module.forward(test_x)[0]), optimizer.epsilon(delta))

        step, trained, loader, engine = in_opacus(net, train, batch_size, "hooks", noise, lr)
        for _ in range(epochs):
            for batch in loader:
                step(*batch)
        with torch.no_grad():
            record("Opacus", trained(test_x), engine.get_epsilon(delta))
    return [
        {
            "Trainer": name,
            "Epsilon": cell(found[0][1]),
            "Mean accuracy": cell(statistics.mean(right for right, _ in found), "%"),
            "Each run": ", ".join(cell(right) for right, _ in found),
        }
        for name, found in results.items()
    ]


def main() -> None:
    warnings.simplefilter("ignore")
    threads = int(sys.argv[2])
    torch.set_num_threads(threads)
    if sys.argv[1] == "accuracy":
        print(table(accuracy(threads, int(sys.argv[3]))))
        return
    cases = {name: workloads.build(name) for name in ("mlp", "mnist_cnn")} | {"lora": lora()}
    print(table([speed(*case, threads, float(sys.argv[3])) for case in cases.items()], labels=2))


if __name__ == "__main__":
    main()
