"""The models of these tests. Each is exported once, with plain `torch.export.save`."""

import copy
import functools
import tempfile
from dataclasses import dataclass
from pathlib import Path

import penlight
import torch
import workloads
from torch import nn

FOLDER = tempfile.TemporaryDirectory()


@dataclass
class Saved:
    path: Path
    original: nn.Module
    inputs: tuple

    def in_torch(self):
        return copy.deepcopy(self.original)

    def load(self, **options):
        return penlight.TrainingModule.load(self.path, **options)


def saved(build, *, dynamic=True):
    """Turns a function that gives a model and its inputs into one that gives a `Saved`."""

    @functools.cache
    @functools.wraps(build)
    def export():
        torch.manual_seed(0)
        model, inputs = build()
        batch = torch.export.Dim("batch")
        shapes = [{0: batch} for _ in inputs] if dynamic else None
        path = Path(FOLDER.name) / f"{build.__name__}.pt2"
        program = torch.export.export(copy.deepcopy(model), inputs, dynamic_shapes=shapes)
        torch.export.save(program, path)
        return Saved(path, model, inputs)

    return export


static = functools.partial(saved, dynamic=False)


class Formula(nn.Module):
    """`function(weight, x)`, with one parameter."""

    def __init__(self, function, weight):
        super().__init__()
        self.function = function
        self.weight = nn.Parameter(torch.as_tensor(weight))

    def forward(self, x):
        return self.function(self.weight, x)


def without_dropout(name):
    model, batch = workloads.build(name)
    for layer in model.modules():
        if isinstance(layer, nn.Dropout | nn.Dropout2d):
            layer.p = 0.0
    return model, batch


@static
def xor():
    return without_dropout("xor")


@saved
def mlp():
    return without_dropout("mlp")


@saved
def mnist_cnn():
    return without_dropout("mnist_cnn")


def two_layers():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))


@saved
def classifier():
    """[batch, 4] to three scores."""
    return two_layers(), (torch.randn(8, 4),)


@static
def static_classifier():
    return two_layers(), (torch.randn(8, 4),)


@saved
def convolutional():
    """[batch, 3, 6, 6] to three scores, with batch norm. Its filters are stored channels-last."""
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(64, 3)
    )
    return model, (torch.randn(8, 3, 6, 6),)


@saved
def noisy():
    """As `convolutional`, with dropout."""
    model = convolutional().in_torch()
    model.insert(4, nn.Dropout(0.25))
    return model, convolutional().inputs


@static
def dot():
    """The loss is the dot product of the weight, 1, 2, 3, with x. So x is the weight's gradient."""
    return Formula(lambda weight, x: (weight * x).sum(), [1.0, 2.0, 3.0]), (torch.ones(3),)


@saved
def slow():
    """A step takes long enough for another thread to act during it."""
    layer = nn.Linear(256, 256)
    return nn.Sequential(*[layer, nn.Tanh()] * 12), (torch.randn(512, 256),)


def batch_for(model, size=8, seed=0):
    """Inputs, and labels of three classes."""
    random = torch.Generator().manual_seed(seed)
    x = torch.randn(size, *model.inputs[0].shape[1:], generator=random)
    return x, torch.randint(3, (size,), generator=random)
