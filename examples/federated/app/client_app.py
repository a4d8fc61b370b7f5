"""A device. Its SuperNode's --node-config names its `model` and its `shard` of the data."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from flwr.app import Context
from numpy.typing import NDArray
from penlight.federated import client_app

Array = NDArray[Any]


def batches(context: Context, part: str) -> Iterator[tuple[Array, Array]]:
    with np.load(str(context.node_config["shard"])) as shard:
        images, labels = shard[f"{part}_images"], shard[f"{part}_labels"]
    print(f"a pass over {len(labels)} {part} images", flush=True)
    order = np.random.default_rng().permutation(len(labels))
    size = int(context.run_config["batch-size"])
    for start in range(0, len(order), size):
        chosen = order[start : start + size]
        yield images[chosen] / np.float32(255), labels[chosen]


def accuracy(outputs: list[Array], batch: Sequence[Array]) -> dict[str, float]:
    _loss, scores = outputs
    return {"accuracy": np.mean(scores.argmax(1) == batch[1])}


app = client_app(
    lambda context: str(context.node_config["model"]),
    lambda context: batches(context, "train"),
    lambda context: batches(context, "test"),
    metrics=accuracy,
    loss="cross_entropy",
    threads=1,  # The simulated devices share this machine's cores.
)
