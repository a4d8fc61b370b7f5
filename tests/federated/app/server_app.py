"""Scenarios for one device. Each leaves its results in the run's `folder`."""

import pickle
import time
from pathlib import Path

import numpy as np
import penlight
from flwr.app import ConfigRecord, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common import EvaluateIns, FitIns, GetParametersIns, ndarrays_to_parameters
from flwr.compat.common import recorddict_compat as legacy
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg
from penlight.federated import client_app, get_arrays, set_arrays
from safetensors.numpy import load_file

app = ServerApp()
no_client = ClientApp()


@app.main()
def main(grid, context):
    config = context.run_config
    module = penlight.TrainingModule.load(config["model"], loss=config["loss"] or None)
    scenario = {"average": average, "compare": compare}[config["scenario"]]
    scenario(grid, context, module, Path(config["folder"]))


def average(grid, context, module, folder):
    """Stock FedAvg. It saves each round's weights, and starts from the last that it saved."""
    saved = folder / "global.safetensors"
    if saved.exists():
        module.load_weights(saved, strict=False)

    def save(_round, arrays):
        set_arrays(module, arrays)
        module.save_weights(saved, changing_only=True)

    strategy = FedAvg(min_train_nodes=1, min_evaluate_nodes=1, min_available_nodes=1)
    rounds = context.run_config["rounds"]
    result = strategy.start(grid, get_arrays(module), rounds, evaluate_fn=save)
    metrics = (result.train_metrics_clientapp, result.evaluate_metrics_clientapp)
    summary = {
        "sizes": {name: array.numpy().size for name, array in result.arrays.items()},
        "metrics": [{number: dict(record) for number, record in m.items()} for m in metrics],
    }
    (folder / "result.pickle").write_bytes(pickle.dumps(summary))


def compare(grid, context, module, folder):
    """Asks the device and the Python client the same, with the same data."""
    arrays = get_arrays(module)
    numbered = ndarrays_to_parameters(arrays.to_numpy_ndarrays())
    prox = ConfigRecord({"proximal-mu": 2.0, "weight-decay": 0.1, "unused": [b"\xff"]})
    questions = {
        "train": ("train", RecordDict({"weights": arrays})),
        "proximal": ("train", RecordDict({"arrays": arrays, "config": prox})),
        "evaluate": ("evaluate", RecordDict({"arrays": arrays})),
        "legacy fit": ("train", legacy.fitins_to_recorddict(FitIns(numbered, {"lr": 0.02}), True)),
        "legacy evaluate": (
            "evaluate",
            legacy.evaluateins_to_recorddict(EvaluateIns(numbered, {}), True),
        ),
        "legacy parameters": (
            "get_parameters",
            legacy.getparametersins_to_recorddict(GetParametersIns({})),
        ),
    }
    data = load_file(folder / "data.safetensors")

    def batches(part):
        images, labels = data[f"{part}_images"] / np.float32(255), data[f"{part}_labels"]
        pairs = [(images[i : i + 64], labels[i : i + 64]) for i in range(0, len(labels), 64)]
        return lambda _context: pairs

    python = client_app(
        context.run_config["model"],
        batches("train"),
        batches("test"),
        metrics=lambda outputs, batch: {"accuracy": np.mean(outputs[1].argmax(1) == batch[1])},
        loss="cross_entropy",
        threads=1,
    )
    while not (nodes := list(grid.get_node_ids())):
        time.sleep(0.2)
    messages = {
        name: Message(content, nodes[0], kind) for name, (kind, content) in questions.items()
    }
    replies = {r.metadata.reply_to_message_id: r for r in grid.send_and_receive(messages.values())}
    pairs = {
        name: [plain(reply) for reply in (replies[message.object_id], python(message, context))]
        for name, message in messages.items()
    }
    (folder / "result.pickle").write_bytes(pickle.dumps(pairs))


def plain(reply):
    """{(the record's name, its kind, a key): the value}, with each record's keys in order."""
    return {
        (name, type(record).__name__, key): value.numpy() if hasattr(value, "numpy") else value
        for name, record in sorted(reply.content.items())
        for key, value in record.items()
    }
