"""Quantised layers in the form that PyTorch's PT2E flow gives them, and a way to run them."""

from dataclasses import dataclass

import numpy as np
import penlight
import torch
import torch.ao.quantization.fx._decomposed  # registers the operators
from cli.command import report

ops = torch.ops.quantized_decomposed


@dataclass(frozen=True)
class Grid:
    scale: float
    zero: int
    dtype: torch.dtype = torch.int8
    limits: tuple[int, int] | None = None

    @property
    def range(self):
        return self.limits or (torch.iinfo(self.dtype).min, torch.iinfo(self.dtype).max)

    def quantize(self, x):
        return ops.quantize_per_tensor(x, self.scale, self.zero, *self.range, self.dtype)

    def dequantize(self, levels):
        return ops.dequantize_per_tensor(levels, self.scale, self.zero, *self.range, self.dtype)

    def round(self, x):
        return self.dequantize(self.quantize(x))

    def levels(self, *shape):
        return torch.randint(self.range[0], self.range[1] + 1, shape, dtype=self.dtype)


class Weights(torch.nn.Module):
    """Random weights, on one grid or with a scale for each output channel, and a float bias."""

    def __init__(self, *shape, grid=None, zeros=False):
        super().__init__()
        self.grid = grid
        unit = 1 / (70 * np.prod(shape[1:]) ** 0.5)
        self.register_buffer("levels", (grid or Grid(1, 0)).levels(*shape))
        self.register_buffer("scales", unit * (0.5 + torch.rand(shape[0])))
        self.register_buffer("zeros", torch.randint(-128, 128, shape[:1]) * zeros)
        self.register_buffer("bias", torch.randn(shape[0]))

    def forward(self):
        if self.grid:
            return self.grid.dequantize(self.levels), self.bias
        arguments = (self.scales, self.zeros, 0, -128, 127, torch.int8)
        return ops.dequantize_per_channel(self.levels, *arguments), self.bias


class Layer(torch.nn.Module):
    """Calls `function(*inputs, weight, bias, ...)`."""

    def __init__(self, function, *weights):
        super().__init__()
        self.function = function
        self.weights = torch.nn.ModuleList(weights)

    def forward(self, *inputs):
        return self.function(*inputs, *(part for weights in self.weights for part in weights()))


def save(model, inputs, path):
    torch.export.save(torch.export.export(model, tuple(inputs)), path)
    return path


def run(path, inputs):
    return penlight.Module.load(path, threads=2).forward(*(np.asarray(x) for x in inputs))


def kernels_of(path, **options):
    """How often each kernel runs in inference, or with `loss` in a training step."""
    options = options or {"forward": True}
    profile = report("bench", path, profile=True, seconds=0.001, **options)
    return {kernel["name"]: kernel["calls"] for kernel in profile["kernels"]}


def assert_within_one_step(actual, expected):
    """Only a result that float32 leaves near a tie may differ, so few do."""
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    steps = np.abs(actual.astype(int) - expected)
    assert steps.max() <= 1
    assert steps.mean() < 0.01
