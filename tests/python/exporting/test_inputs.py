"""The forms of inputs and outputs, and dynamic sizes."""

import dataclasses

import numpy as np
import penlight
import pytest
import torch
from torch import nn
from torch.export import Dim

from .helpers import Net, assert_close, assert_same_forward

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("example_size", [1, 4])
def test_one_export_serves_every_batch_size(path, example_size):
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(8, 3), nn.BatchNorm1d(3))
    penlight.export(model, torch.randn(example_size, 1, 4, 4), path)
    for size in (1, 2, 7, 300):
        assert_same_forward(path, model, torch.randn(size, 1, 4, 4))


def test_an_input_as_long_as_the_batch_by_chance_stays_fixed(path):
    model = Net(lambda net, x, matrix: net.linear(x) @ matrix)
    penlight.export(model, (torch.randn(4, 4), torch.randn(4, 4)), path)
    assert_same_forward(path, model, torch.randn(9, 4), torch.randn(4, 4))


@pytest.mark.parametrize(
    "function",
    [
        lambda net, x: net.linear(x).view(12),
        lambda net, x: torch.stack([net.linear(row) for row in x]),
        lambda net, x: net.linear(x) * (2 if x.shape[0] == 1 else 1),
    ],
    ids=["constant", "loop", "branch"],
)
def test_a_model_that_needs_its_batch_size_keeps_it_and_says_so(path, function):
    model = Net(function)
    with pytest.warns(UserWarning, match="the batch size is fixed, because"):
        penlight.export(model, torch.randn(3, 4), path)
    assert_same_forward(path, model, torch.randn(3, 4))
    with pytest.raises(penlight.ArgumentError, match=r"takes \[3, 4\]"):
        penlight.Module.load(path).forward(torch.randn(1, 4))


@pytest.mark.parametrize(
    "shapes",
    [{"x": {0: Dim("batch"), 1: Dim("length")}}, ((Dim.DYNAMIC, Dim.AUTO, Dim.STATIC),)],
    ids=["by name", "by position"],
)
def test_given_axes_are_dynamic_even_from_a_size_of_one(path, shapes):
    model = Net(lambda net, x: net.linear(x).mean(1))
    penlight.export(model, (torch.randn(1, 5, 4),), path, dynamic_shapes=shapes)
    assert_same_forward(path, model, torch.randn(3, 9, 4))


def test_empty_dynamic_shapes_fix_every_size(path):
    penlight.export(nn.Linear(4, 2), np.ones((3, 4), np.float32), path, dynamic_shapes={})
    assert penlight.Module.load(path).inputs()[0].symbols == ("", "")


def test_keywords_keep_their_order_and_one_tensor_may_be_two_inputs(path):
    model = Net(lambda net, x, y: net.linear(x) - y)
    same = torch.randn(2, 4)
    penlight.export(model, {"y": same, "x": same}, path)
    module = penlight.Module.load(path)
    assert module.input_names == ["y", "x"]
    x, y = torch.randn(2, 5, 4)
    assert_close(module.forward(y, x)[0], model(x, y))


def test_a_number_among_the_inputs_is_baked_in(path):
    model = Net(lambda net, x, factor: net.linear(x) * factor)
    x = torch.randn(2, 4)
    penlight.export(model, (x,), path, kwargs={"y": 3})
    assert_close(penlight.Module.load(path).forward(x)[0], model(x, 3))


def test_outputs_are_named_and_objects_are_left_out(path):
    @dataclasses.dataclass
    class Output:
        loss: torch.Tensor
        cache: object
        more: dict

    model = Net(lambda net, x: Output(net.linear(x).sum(), object(), {"none": None, "x": x + 1}))
    penlight.export(model, torch.randn(2, 4), path)
    assert penlight.Module.load(path).output_names == ["loss", "more.x"]


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_a_recurrent_layer_takes_any_length(path, kind):
    layer = kind(4, 3, bidirectional=True, batch_first=kind is nn.GRU)
    model = Net(lambda net, x: net.layer(x)[0], layer=layer)
    penlight.export(model, torch.randn(2, 5, 4), path, {"x": {0: Dim("a"), 1: Dim("b")}})
    assert_same_forward(path, model, torch.randn(7, 3, 4))


def test_a_wrapper_that_passes_keywords_on_is_dynamic_too(path):
    class Wrapper(Net):
        def forward(self, *args, **kwargs):
            return super().forward(*args, **kwargs)

    model = Wrapper(lambda net, x, y: net.linear(x) * y)
    x, y = torch.randn(2, 3, 4)
    shapes = torch.export.ShapesCollection()
    shapes[x] = shapes[y] = {0: Dim("batch")}
    penlight.export(model, x, path, shapes, kwargs={"y": y})
    x, y = torch.randn(2, 5, 4)
    assert_close(penlight.Module.load(path).forward(x, y)[0], model(x, y))
    assert "forward" not in vars(model)


def test_the_file_has_the_batch_size_of_the_example(path):
    model = nn.Linear(4, 2)
    penlight.export(model, torch.randn(1, 4), path)
    module = penlight.Module.load(path)
    assert [info.shape for info in module.inputs() + module.outputs()] == [(1, 4), (1, 2)]
    x = torch.randn(5, 4)
    assert_close(torch.export.load(path).module()(x).detach(), model(x))
