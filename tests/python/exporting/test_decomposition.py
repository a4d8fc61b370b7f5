"""Operators that the runtime lacks."""

import contextlib
import math

import penlight
import pytest
import torch
from penlight import _native
from torch import nn

from .helpers import Net, assert_close, assert_same_forward

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# Operators that are defined by a formula, and that no release of the runtime will know.
LIBRARY = torch.library.Library("penlight_test", "DEF")
LIBRARY.define("halves(Tensor x, float shift) -> (Tensor, Tensor)")
LIBRARY.impl("halves", lambda x, s: (x / x.shape[0], x.exp() + s), "CompositeImplicitAutograd")
HALVES = torch.ops.penlight_test.halves


@torch.library.custom_op("penlight_test::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


opaque.register_fake(torch.empty_like)


def test_formulas_replace_operators_and_no_grad_regions_survive(path):
    def forward(net, x):
        with torch.no_grad():
            fixed = HALVES(net.linear(x), 1.0)[1]
        return HALVES(net.linear(x) * fixed, 2.0)[0]

    model = Net(forward)
    penlight.export(model, torch.randn(3, 4), path)
    module = penlight.TrainingModule.load(path, loss="mse")
    x = torch.randn(7, 4)
    assert_close(module.forward_backward(x, x)[1], model(x))
    nn.functional.mse_loss(model(x), x).backward()
    assert_close(module.named_gradients()["linear.weight"].numpy(), model.linear.weight.grad)


@pytest.mark.filterwarnings("ignore:at..frobenius_norm is deprecated")
def test_an_operator_of_pytorch_is_decomposed(path):
    assert not _native.supports_operator("aten.frobenius_norm", "dim")
    model = Net(lambda net, x: torch.frobenius_norm(net.linear(x), 1))
    penlight.export(model, torch.randn(3, 4), path)
    assert_same_forward(path, model, torch.randn(5, 4))


def test_all_that_remains_is_named_with_its_place(path):
    inner = Net(lambda net, x: opaque(x) + torch.special.airy_ai(x))
    with pytest.raises(penlight.UnsupportedError) as raised:
        penlight.export(nn.Sequential(nn.Linear(4, 4), inner), torch.randn(3, 4), path)
    message = str(raised.value)
    assert message.startswith(str(path))
    assert "penlight_test.opaque in 1 (" in message
    assert "aten.special_airy_ai in 1 (" in message
    assert not path.exists()


def test_sizes_may_be_rounded_up_and_down(path):
    def forward(net, x):
        return net.linear(x) * math.ceil(x.shape[0] / 3) + math.floor(-x.shape[0] / 3)

    model = Net(forward)
    penlight.export(model, torch.randn(4, 4), path)
    for x in map(torch.randn, [(1, 4), (6, 4), (7, 4)]):
        assert_same_forward(path, model, x)
        assert_close(torch.export.load(path).module()(x).detach(), model(x))


@pytest.mark.parametrize(
    ("function", "helps"),
    [
        (lambda x: torch.frobenius_norm(x, 1), True),
        (opaque, False),
        (lambda x: torch.linalg.svd(x)[1], False),
        (lambda x: x.argmax(1).bincount(), False),
    ],
)
@pytest.mark.filterwarnings("ignore:at..frobenius_norm is deprecated")
def test_the_runtime_suggests_penlight_export_only_where_it_helps(path, function, helps):
    model, x = Net(lambda net, x: function(net.linear(x))), torch.randn(4, 4)
    torch.export.save(torch.export.export(model, (x,)), path)
    with pytest.raises(penlight.UnsupportedError) as raised:
        penlight.Module.load(path)
    assert ("penlight.export" in str(raised.value)) == helps
    with contextlib.nullcontext() if helps else pytest.raises(penlight.UnsupportedError):
        penlight.export(model, x, path, dynamic_shapes={})
