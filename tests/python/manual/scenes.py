"""What the manual's blocks take for granted, and what must hold after them.

A scene belongs to a heading. It makes files, yields names for the blocks under that heading, and
then checks their results in the page's names, which last from one block to the next.
"""

import shutil
import struct
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import penlight
import torch
import torch.nn.functional as F
from exporting.language_models import tiny_model, tiny_tokenizer, with_lora
from federated import local
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from api import models
from manual.pages import ROOT

PTE = ROOT / "tests" / "data" / "formats" / "executorch"
SCENES = {}


def scene(page, heading):
    return lambda function: SCENES.setdefault((page, heading), function)


def two_parts(head="classifier"):
    backbone = nn.Sequential(nn.Flatten(), nn.Linear(784, 8), nn.BatchNorm1d(8), nn.ReLU())
    return nn.Sequential(OrderedDict({"backbone": backbone, head: nn.Linear(8, 10)}))


def batch(size=8):
    return torch.rand(size, 1, 28, 28), torch.randint(10, (size,))


@models.saved
def for_digits():
    return two_parts("head"), batch()[:1]


def write_images(folder):
    for label in range(2):
        Path(folder, f"class{label}").mkdir(parents=True)
        for number in range(2):
            pixels = torch.randint(256, (32, 32, 3), dtype=torch.uint8).numpy()
            Image.fromarray(pixels).save(f"{folder}/class{label}/{number}.png")


def write_idx(path, tensor):
    header = struct.pack(f">HBB{tensor.dim()}I", 0, 8, tensor.dim(), *tensor.shape)
    Path(path).write_bytes(header + tensor.byte().numpy().tobytes())


def assert_trained(model, path, name):
    before = model.state_dict()[name].clone()
    model.load_state_dict(load_file(path))
    assert not torch.equal(model.state_dict()[name], before)


@scene("README.md", "Use")
def readme(names):
    write_images("images")
    yield {}
    frozen = names["model"].features[0][1].running_mean.clone()
    assert_trained(names["model"], "weights.safetensors", "classifier.1.bias")
    assert torch.equal(names["model"].features[0][1].running_mean, frozen)


@scene("python.md", "Python")
def python_loop(names):
    images = batch()[0]
    yield {
        "model": two_parts(),
        "example_images": images,
        "batches": [batch(), batch(3)],
        "test_images": images,
    }
    assert_trained(names["model"], "weights.safetensors", "classifier.bias")
    np.testing.assert_allclose(names["scores"], names["model"].eval()(images).detach(), atol=1e-5)


@scene("python.md", "Optimisers and schedules")
def python_optimizers(names):
    yield {"first_half": batch(), "second_half": batch()}
    np.testing.assert_allclose(names["schedule"].get_last_lr(), [2e-3 / 50, 2e-2 / 50])


@scene("recipes.md", "Adding a class")
def adding_a_class(names):
    labels = torch.arange(40) % 4
    examples = torch.eye(4)[labels] * 3 + 0.3 * torch.randn(40, 4)
    classifier = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 3))
    old, before = labels < 3, classifier(examples).softmax(1)
    given = {"old_examples": examples[old], "old_labels": labels[old]}
    yield given | {"classifier": classifier, "new_examples": examples[~old]}
    torch.testing.assert_close(classifier(examples).softmax(1)[:, :3], before, atol=1e-3, rtol=0)
    assert names["predictions"].tolist() == names["labels"].tolist()


@scene("privacy.md", "Private training")
def private_loop(names):
    images, labels = batch(640)
    penlight.export(nn.Sequential(nn.Flatten(), nn.Linear(784, 10)), (images,), "model.pt2")
    yield {"images": images, "labels": labels}
    assert 3 <= names["optimizer"].epsilon(1e-5) < 3.2


@scene("exporting.md", "Exporting a model")
def plain_export(_names):
    yield {"model": nn.Linear(4, 2), "example_batch": torch.randn(8, 4)}
    assert penlight.Module.load("model.pt2").forward(torch.ones(1, 4))[0].shape == (1, 2)


@scene("exporting.md", "Arguments")
def export_arguments(names):
    yield {"example_inputs": names["example_batch"], "path": "other.pt2"}
    assert Path("other.pt2").exists()


class TextClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(256, 2)

    def forward(self, input_ids, attention_mask, labels):
        return F.cross_entropy((self.words(input_ids) * attention_mask[..., None]).sum(1), labels)


def tokenizer(texts, **_options):
    rows = [torch.tensor(list(text.encode())) for text in texts]
    ids = nn.utils.rnn.pad_sequence(rows, batch_first=True)
    return SimpleNamespace(input_ids=ids, attention_mask=(ids != 0).long())


@scene("exporting.md", "Dynamic sizes")
def dynamic_export(_names):
    given = {"texts": ["a text", "another"], "labels": torch.tensor([0, 1])}
    yield {"model": TextClassifier(), "tokenizer": tokenizer, **given}
    assert all(penlight.Module.load("model.pt2").inputs()[0].symbols)


@scene("exporting.md", "Modes and frozen layers")
def frozen_backbone(_names):
    yield {"model": two_parts()}


@scene("exporting.md", "Several methods")
def several_methods(names):
    model, (images, labels) = two_parts().eval(), batch()
    model.embed = lambda x: model.backbone(x)
    yield {"model": model, "images": images, "labels": labels}
    model.load_state_dict({k: torch.tensor(x) for k, x in names["module"].state_dict().items()})
    np.testing.assert_allclose(names["features"], model.embed(images).detach(), atol=1e-5)


@scene("exporting.md", "Language models")
def language_export(_names):
    texts = ["the user's text", [{"role": "user", "content": "a message"}]]
    model = with_lora(tiny_model("llama", num_hidden_layers=1), target_modules=["q_proj"])
    yield {"model": model, "tokenizer": tiny_tokenizer(), "texts": texts}
    assert penlight.Module.load("chat.pt2").methods == ["forward", "extend"]


@scene("language-models.md", "Language models")
def tuning(names):
    yield {"base": tiny_model("llama", num_hidden_layers=1), "tokenizer": tiny_tokenizer()}
    assert names["losses"][-1] < names["losses"][0]
    assert Path("adapter/adapter_config.json").exists()


@scene("language-models.md", "The command")
def chat_commands(_names):
    shutil.rmtree("adapter")
    shutil.copy(ROOT / "tests/data/chats/conversations.jsonl", "chats.jsonl")
    yield {}


@scene("checkpoints.md", "Checkpoints")
def checkpoint(names):
    module = for_digits().load(loss="cross_entropy")
    yield {"module": module, "optimizer": penlight.AdamW(module.named_parameters())}
    assert names["position"] == {"epoch": 3, "batch": 120}


@scene("executorch.md", "Moving from ExecuTorch")
def joint_program(_names):
    shutil.copy(PTE / "xor_ext.pte", "model.pte")
    shutil.copy(PTE / "xor_ext.ptd", "model.ptd")
    row = torch.tensor([[1.0, 0]]), torch.tensor([1])
    yield {"batches": [row] * 3}
    before, after = (penlight.Module.load("model.pte", f"{n}.ptd") for n in ("model", "trained"))
    assert after.forward(*row)[0] < before.forward(*row)[0]


@scene("executorch.md", "Names")
def two_methods(_names):
    Path("model.pte").unlink()  # it is still mapped
    shutil.copy(PTE / "methods.pte", "model.pte")
    yield {"module": penlight.TrainingModule.load("model.pte", method="train")}


@scene("memory.md", "Budgets")
@scene("precision.md", "Mixed precision")
def any_model(_names):
    shutil.copy(models.dot().path, "model.pt2")
    yield {}


@scene("quantization.md", "Calibration")
def calibrated(_names):
    model = two_parts().eval().requires_grad_(False)
    images = batch()[0]
    yield {"model": model, "batches": [images, batch()[0]]}
    found = penlight.Module.load("model.pt2").forward(images)[0]
    np.testing.assert_allclose(found, model(images), atol=1e-5)


@scene("quantization.md", "Weights from torchao")
def from_torchao(_names):
    parts = {"backbone": nn.Sequential(nn.Linear(64, 32), nn.ReLU()), "head": nn.Linear(32, 2)}
    model, x = nn.Sequential(OrderedDict(parts)), torch.randn(4, 64)
    yield {"model": model, "example_batch": x}
    module = penlight.Module.load("model.pt2")
    assert "backbone.0.weight" not in module.state_dict()
    np.testing.assert_allclose(module.forward(x)[0], model(x).detach(), atol=1e-5)


@scene("recipes.md", "Augmentation")
def augmented(_names):
    images, labels = torch.rand(8, 3, 8, 8), torch.arange(8)
    network = nn.Sequential(nn.Flatten(), nn.Linear(192, 8))
    yield {"network": network, "images": images}
    module = penlight.TrainingModule.load("model.pt2", loss="cross_entropy")
    assert module.forward_backward(images, labels)[0] != module.forward_backward(images, labels)[0]
    np.testing.assert_allclose(module.forward(images)[0], network(images).detach(), atol=1e-5)


@scene("quantization.md", "Training with an int8 model")
def float_head(names):
    shutil.copy(for_digits().path, "model.pt2")
    yield {}
    assert list(names["module"].named_parameters()) == ["head.weight", "head.bias"]


@scene("command-line.md", "The command line")
def commands(_names):
    shutil.copy(for_digits().path, "model.pt2")
    write_images("photos")
    Path("fashion-mnist").mkdir()
    for split in ("train", "t10k"):
        images, labels = batch(100)
        write_idx(f"fashion-mnist/{split}-images-idx3-ubyte", images[:, 0] * 255)
        write_idx(f"fashion-mnist/{split}-labels-idx1-ubyte", labels)
    yield {}
    assert_trained(for_digits().in_torch(), "w.safetensors", "head.bias")
    assert [scores.shape for scores in load_file("scores.safetensors").values()] == [(4, 10)]


@scene("building.md", "Selective builds")
def selection(_names):
    shutil.copy(for_digits().path, "first.pt2")
    shutil.copy(PTE / "xor.pte", "second.pte")
    yield {}
    assert "aten.linear.default" in Path("first.txt").read_text()


@scene("c-and-cpp.md", "C++")
def cpp_step(_names):
    shutil.copy(for_digits().path, "mnist.pt2")
    yield {
        "cpp_declarations": "std::vector<float> pixels(64 * 784); std::vector<int64_t> classes(64);"
    }
    assert_trained(for_digits().in_torch(), "weights.safetensors", "head.bias")


@scene("android.md", "From ExecuTorch")
def java_xor(names):
    shutil.copy(PTE / "xor.pte", "xor.pte")
    yield {}
    first, *_, last = map(float, names["printed"].split())
    assert last < first / 2


@scene("federated.md", "Android and Java")
def flower_client(_names):
    fields = [
        "TrainingModule module",
        "Iterable<EValue[]> batches, testBatches",
        "String weightsPath",
    ]
    yield {"java_fields": "".join(f"static {field};" for field in fields)}


@scene("federated.md", "Python")
def flower_apps(names):
    shutil.copy(for_digits().path, "model.pt2")
    yield {"train_batches": lambda _context: [batch()], "test_batches": lambda _context: [batch()]}
    grid = local.Grid(names["client"], nodes=2)
    names["server"](grid, local.context())
    assert grid.errors == []
    assert_trained(for_digits().in_torch(), "weights.safetensors", "head.bias")


@scene("federated.md", "NVIDIA FLARE")
def flare_client(_names):
    yield {"java_fields": "static String deviceId; static Iterable<EValue[]> batches;"}
