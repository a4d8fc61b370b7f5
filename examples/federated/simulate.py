"""Trains the MNIST net on uneven shards of Fashion-MNIST, with a real Flower deployment.

It starts a SuperLink and SuperNodes on loopback, runs app/ on them, and stops them. They have no
PyTorch, which only saves the untrained model here, and checks the trained weights afterwards.
"""

import argparse
import contextlib
import gzip
import importlib.util
import json
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from deployment import LOOPBACK, Machine, environment_without_torch, free_ports, is_listening
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import nn

APP = Path(__file__).resolve().parent / "app"

Array = NDArray[Any]


def make_net() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 10, 5), nn.MaxPool2d(2), nn.ReLU(),
        nn.Conv2d(10, 20, 5), nn.Dropout2d(), nn.MaxPool2d(2), nn.ReLU(),
        nn.Flatten(), nn.Linear(320, 50), nn.ReLU(), nn.Dropout(), nn.Linear(50, 10),
    )  # fmt: skip


def save_model(net: nn.Module, path: Path) -> None:
    images = torch.zeros(64, 1, 28, 28)
    program = torch.export.export(net, (images,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    torch.export.save(program, path)


def read_examples(data: Path, prefix: str) -> tuple[Array, Array]:
    def read(name: str, header_size: int) -> Array:
        path = data / f"{prefix}-{name}-ubyte"
        zipped = Path(f"{path}.gz")
        content = gzip.decompress(zipped.read_bytes()) if zipped.exists() else path.read_bytes()
        return np.frombuffer(content, np.uint8, offset=header_size)

    return read("images-idx3", 16).reshape(-1, 1, 28, 28), read("labels-idx1", 8).astype(np.int64)


def choose_owners(labels: Array, nodes: int) -> Array:
    """Node n has odds of n + 1 for an example, and four times that for its favourite classes."""
    node = np.arange(nodes)
    odds = np.cumsum((node + 1) * np.where(labels[:, None] % nodes == node, 4, 1), axis=1)
    draws = np.random.default_rng(0).random((len(labels), 1)) * odds[:, -1:]
    return np.asarray((odds <= draws).sum(axis=1))


def save_shards(parts: dict[str, tuple[Array, Array]], paths: list[Path]) -> None:
    owners = {part: choose_owners(labels, len(paths)) for part, (_, labels) in parts.items()}
    for node, path in enumerate(paths):
        shard: dict[str, Any] = {}
        for part, (images, labels) in parts.items():
            own = owners[part] == node
            shard |= {f"{part}_images": images[own], f"{part}_labels": labels[own]}
        np.savez(path, **shard)
        counts = np.bincount(shard["train_labels"], minlength=10)
        say(f"node {node} has {counts.sum()} images; by class, {counts.tolist()}")


@torch.no_grad()
def accuracy_in_pytorch(net: nn.Module, images: Array, labels: Array) -> float:
    batches = torch.split(torch.tensor(images) / 255, 500)
    predictions = torch.cat([net.eval()(batch).argmax(1) for batch in batches])
    return float(np.mean(predictions.numpy() == labels))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def wait_until(condition: Callable[[], bool], machines: list[Machine], deadline: float) -> None:
    while not condition():
        for machine in machines:
            if not machine.killed and machine.has_exited():
                raise RuntimeError(f"{machine.home.name} has stopped:\n{machine.log()[-4000:]}")
        if time.monotonic() > deadline:
            raise RuntimeError("the run has passed its --timeout")
        time.sleep(0.05)


def follow(user: Machine, victim: Machine, kill_in_round: int | None) -> Callable[[], bool]:
    """Gives a function that shows the server's news, and tells whether the run has ended."""
    shown = 0

    def has_ended() -> bool:
        nonlocal shown
        ended = user.has_exited()
        log = user.log()
        print(log[shown:], end="", file=sys.stderr, flush=True)
        shown = len(log)
        if kill_in_round and not victim.killed:
            rounds = victim.log().split("Receiving: train message")[kill_in_round:]
            if rounds and "train images" in rounds[0]:
                victim.kill()
                say(f"killed {victim.home.name} as it trained; Flower takes a minute to miss it")
        return ended

    return has_ended


def federate(folder: Path, shards: list[Path], options: argparse.Namespace) -> list[int]:
    """Trains the folder's model.pt2 into weights.safetensors. Gives each round's updates."""
    deadline = time.monotonic() + options.timeout
    variables = environment_without_torch(folder / "environment")
    model, weights = (json.dumps(str(folder / n)) for n in ("model.pt2", "weights.safetensors"))
    link_port, *node_ports = free_ports(1 + len(shards))
    link = f"{LOOPBACK}:{link_port}"
    with contextlib.ExitStack() as stack:

        def machine(name: str) -> Machine:
            made = Machine(folder / name, variables)
            stack.callback(made.kill)
            return made

        server = machine("superlink")
        server.start_service("flower-superlink", link_port)
        wait_until(lambda: is_listening(link_port), [server], deadline)
        nodes = [machine(f"supernode-{index}") for index in range(len(shards))]
        for node, port, shard in zip(nodes, node_ports, shards, strict=True):
            own = f"model={model} shard={json.dumps(str(shard))}"
            node.start_service("flower-supernode", port, "--superlink", link, "--node-config", own)
        say(f"started a SuperLink at {link} and {len(nodes)} SuperNodes, all without PyTorch")

        user = machine("user")
        connection = f'[superlink.loopback]\naddress = "{link}"\ninsecure = true\n'
        (user.home / "config.toml").write_text(connection)
        config = f"nodes={len(nodes)} rounds={options.rounds} local-epochs={options.epochs}"
        config += f" model={model} out={weights}"
        user.start("flwr", "run", str(APP), "loopback", "--stream", "--run-config", config)
        wait_until(follow(user, nodes[-1], options.kill_in_round), [server, *nodes], deadline)
        return [int(count) for count in re.findall(r"aggregate_train: Received (\d+)", user.log())]


def simulate(folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    train, test = read_examples(options.data, "train"), read_examples(options.data, "t10k")
    shards = [folder / f"shard-{node}.npz" for node in range(options.nodes)]
    save_shards({"train": train, "test": test}, shards)
    torch.manual_seed(0)
    net = make_net()
    save_model(net, folder / "model.pt2")

    updates = federate(folder, shards, options)
    if not (folder / "weights.safetensors").exists():
        raise RuntimeError("the run ended without weights")
    net.load_state_dict(load_file(folder / "weights.safetensors"))
    return {"accuracy": accuracy_in_pytorch(net, *test), "nodes": options.nodes, "updates": updates}


def parse_options() -> argparse.Namespace:
    data = os.environ.get("PENLIGHT_FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=data, help="the folder of IDX files")
    parser.add_argument("--nodes", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--epochs", type=int, default=2, help="of each device in a round")
    parser.add_argument("--kill-in-round", type=int, help="kill one device as it trains")
    parser.add_argument("--timeout", type=float, default=1800, help="in seconds")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    options = parser.parse_args()
    if options.nodes < 2 or options.rounds < 1 or options.epochs < 1:
        parser.error("expected at least two nodes, one round and one epoch")
    if options.kill_in_round is not None and not (
        1 <= options.kill_in_round <= options.rounds and options.nodes > 2
    ):
        parser.error("--kill-in-round needs one of the rounds, and three nodes or more")
    if importlib.util.find_spec("flwr") is None:
        parser.error("this needs Flower: use ./dev run, or pip install 'penlight[federated]'")
    return options


def main() -> int:
    options = parse_options()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    start = time.monotonic()
    try:
        with tempfile.TemporaryDirectory(prefix="penlight-flower-") as folder:
            result = simulate(Path(folder), options)
    except (OSError, RuntimeError) as error:
        say(f"simulate.py: {error}")
        return 1
    result["seconds"] = round(time.monotonic() - start, 1)
    summary = f"test accuracy in PyTorch: {result['accuracy']:.2%}, after {result['seconds']} s"
    print(json.dumps(result) if options.json else summary)
    return 0


if __name__ == "__main__":
    sys.exit(main())
