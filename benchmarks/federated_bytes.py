"""The bytes that one device receives and sends in a round of training, in both protocols."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import penlight
import torch
import workloads
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, RecordDict
from flwr.supercore.inflatable.inflatable_object import get_all_nested_objects
from flwr.supercore.task_identity import TaskIdentity
from penlight.federated import client_app, get_arrays


def head_of_mobilenet() -> workloads.Workload:
    model, batch = workloads.build("mobilenet_v2")
    # Without real statistics the features vanish, and an update of zeros is short as text.
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([batch], model.get_submodule("net"))
    model.get_submodule("net.features").requires_grad_(False).eval()
    return model, batch


CASES: dict[str, Callable[[], workloads.Workload]] = {
    "MNIST net, whole": lambda: workloads.build("mnist_cnn"),
    "MobileNetV2, whole": lambda: workloads.build("mobilenet_v2"),
    "MobileNetV2, head": head_of_mobilenet,
    "SmolLM2-135M, LoRA": lambda: workloads.build("lora_135m"),
}


def instruction(arrays: ArrayRecord) -> Message:
    config = ConfigRecord({"server-round": 1, "lr": 0.01})
    return Message(RecordDict({"arrays": arrays, "config": config}), 1, "train")


def flower_bytes(message: Message) -> int:
    """A message travels as a tree of objects."""
    return sum(len(part.deflate()) for part in get_all_nested_objects(message).values())


def as_java_prints(number: np.float32) -> str:
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return np.format_float_positional(number, trim="0")
    return np.format_float_scientific(number, trim="0", exp_digits=1).replace("e+", "e").upper()


def flare_bytes(names: list[str], before: ArrayRecord, after: ArrayRecord) -> int:
    """Of the JSON object that holds a report's tensors."""
    frame = {name: {"sizes": before[name].shape, "data": []} for name in names}
    size = len(json.dumps(frame, separators=(",", ":")))
    for name in names:
        change = (after[name].numpy() - before[name].numpy()).ravel()
        size += len(",".join(map(as_java_prints, change)))
    return size


def measure(workload: workloads.Workload, path: Path) -> list[int]:
    model, batch = workload
    torch.export.save(torch.export.export(model, batch), path)
    with penlight.TrainingModule.load(path) as module:
        before, names = get_arrays(module), list(module.named_parameters())
    context = Context(1, 1, {}, RecordDict(), {})
    reply = client_app(path, lambda _: [batch])(instruction(before), context)
    after = reply.content.array_records["arrays"]
    return [
        sum(weight.numel() for weight in model.parameters() if weight.requires_grad),
        flower_bytes(instruction(after)),
        flower_bytes(reply),
        sum(weight.nbytes for weight in model.parameters()) * 4 // 3,  # in base64
        flare_bytes(names, before, after),
    ]


def main() -> None:
    TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
    print("case | parameters | Flower down | Flower up | FLARE down, at least | FLARE up")
    with tempfile.TemporaryDirectory() as folder:
        for name, build in CASES.items():
            sizes = measure(build(), Path(folder) / "model.pt2")
            print(name, *(f"{size:,}" for size in sizes), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
