"""The quantisation operators one by one, and the gradients of the fake ones."""

import penlight
import pytest
import torch
from comparison import assert_matches_torch, rows
from torch.ao import quantization

from quantization.layers import Grid, Layer, ops, run, save

SCALES = torch.tensor([0.01, 0.02, 0.005])
ZEROS = torch.tensor([3, -20, 0])
X = torch.randn(4, 3, 8, generator=torch.Generator().manual_seed(0))
TIES = torch.arange(-300, 300) / 4
INT8 = (-128, 127, torch.int8)


def by_channel(x, scales, zeros):
    levels = ops.quantize_per_channel(x, scales, zeros, 1, *INT8)
    return levels, *(ops.dequantize_per_channel(levels, scales, z, 1, *INT8) for z in (zeros, None))


def by_group(x, scales, zeros):
    levels = ops.quantize_per_channel_group(x, scales, zeros, -8, 7, torch.int8, 4)
    arguments = (scales, zeros, -8, 7, torch.int8, 4, torch.float32)
    return levels, ops.dequantize_per_channel_group(levels, *arguments)


def both_ways(grid):
    return lambda x: (grid.quantize(x), grid.round(x))


def observer(**options):
    """After one call, which gives its buffers their sizes; the next moves the averages."""
    module = quantization.FusedMovingAvgObsFakeQuantize(averaging_constant=0.3, **options)
    module(0.5 * X + 0.1)
    return module


def switched_off(module, switch):
    switch(module)
    return module


SYMMETRIC_CHANNELS = {
    "observer": quantization.MovingAveragePerChannelMinMaxObserver,
    "qscheme": torch.per_channel_symmetric,
    "dtype": torch.qint8,
    "quant_min": -128,
    "quant_max": 127,
}

OPERATORS = {
    "signed_ties": (both_ways(Grid(0.5, 3)), TIES),
    "unsigned_ties": (both_ways(Grid(0.5, 131, torch.uint8, (1, 200))), TIES),
    "int32": (both_ways(Grid(1e-5, 0, torch.int32)), X),
    "channels": (by_channel, X, SCALES, ZEROS),
    "groups": (by_group, X[0], 0.1 + X[1, :, :2].abs(), ZEROS[:, None].repeat(1, 2) % 4),
    "fake_tensor": (lambda x: torch.fake_quantize_per_tensor_affine(x, 0.01, 3, -128, 127), (9, 9)),
    "fake_tensor_parameters": (
        lambda x, scale, zero: torch.fake_quantize_per_tensor_affine(x, scale, zero, 0, 255),
        (9, 9),
        torch.tensor([0.01]),
        torch.tensor([100], dtype=torch.int32),
    ),
    "fake_channels": (
        lambda *grid: torch.fake_quantize_per_channel_affine(*grid, 1, -128, 127),
        tuple(X.shape),
        SCALES,
        ZEROS.int(),
    ),
    "observer": (observer(), tuple(X.shape)),
    "observer_of_channels": (observer(**SYMMETRIC_CHANNELS), tuple(X.shape)),
    "observer_stopped": (switched_off(observer(), quantization.disable_observer), tuple(X.shape)),
    "observer_alone": (switched_off(observer(), quantization.disable_fake_quant), tuple(X.shape)),
}


@rows(OPERATORS)
def test_values_gradients_and_buffers_match(row):
    assert_matches_torch(*row)


def test_scales_that_do_not_fit_the_axis_are_refused(tmp_path):
    model = Layer(lambda x, scales: ops.dequantize_per_channel(x, scales, None, 0, *INT8))
    inputs = [Grid(1, 0).levels(4, 2), SCALES]
    path = save(model, inputs, tmp_path / "model.pt2")
    with pytest.raises(penlight.ArgumentError, match=r"expected 4 .* found 3"):
        run(path, inputs)
