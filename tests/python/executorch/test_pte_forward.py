"""Forward-only programs, plain and delegated: inference, and training through our own autodiff."""

import numpy as np
import penlight
import pte_models
import pytest
import torch
import torch.nn.functional as F
from pte_cases import FORWARD, paths
from pte_checks import arrays, assert_gradients, assert_outputs, load
from torch.utils._pytree import tree_leaves


@pytest.mark.parametrize("name", FORWARD)
def test_outputs_match_pytorch(name):
    case = FORWARD[name]
    model, module = case.model(), load(name, penlight.Module)
    for seed, batch in enumerate([None, 1, 3] if case.dynamic else [None, None]):
        inputs = case.inputs(seed, batch)
        assert_outputs(module.forward(*arrays(inputs)), model(*inputs))


@pytest.mark.parametrize("value", [2.0, 0.5, -1.0])
def test_each_branch_is_taken(value):
    x = torch.full((2, 4), value)
    found = load("branches", penlight.Module).forward(x.numpy())
    assert_outputs(found, FORWARD["branches"].model()(x))


@pytest.mark.parametrize(
    "name",
    [
        "convnet",
        "sharing",
        "channels_last_ext",
        "xnnpack_dynamic",
        "xnnpack_ext",
        "scan",
        "spectra",
        "chosen",
    ],
)
def test_weights_train_in_pytorchs_shapes_under_their_own_or_numbered_names(name):
    case = FORWARD[name]
    model, module, (x,) = case.model(), load(name, loss="cross_entropy"), case.inputs()
    labels = torch.arange(len(x)) % 3
    F.cross_entropy(tree_leaves(model(x))[0], labels).backward()
    module.forward_backward(x.numpy(), labels.numpy())
    named = dict(model.named_parameters())
    numbered = {f"parameter.{i}": value for i, value in enumerate(named.values())}
    assert_gradients(module, named if name == "channels_last_ext" else numbered)


@pytest.mark.parametrize("name", ["cache", "cache_in_place"])
def test_a_mutated_buffer_carries_over_between_calls(name):
    model, module = pte_models.Cache(), load(name, penlight.Module)
    for position in (2, 0, 2):
        inputs = torch.randn(1, 4), torch.tensor([position])
        assert_outputs(module.forward(*arrays(inputs)), model(*inputs))


def test_keywords_and_keys_name_inputs_and_outputs_and_fixed_numbers_are_left_out():
    module = load("keywords", penlight.Module)
    assert module.input_names == ["input.0", "mask"]
    assert module.output_names == ["scaled", "masked"]
    found = module.forward(np.float32([1, 2]), np.float32([0, 5]))
    assert [output.tolist() for output in found] == [[3, 6], [0, 10]]


def test_what_cannot_be_read_is_refused_with_the_remedy():
    with pytest.raises(penlight.UnsupportedError, match=r"not in float32.*without the XNNPACK"):
        load("xnnpack_half", penlight.Module)


def test_another_backend_is_refused_by_name(tmp_path):
    path = tmp_path / "model.pte"
    delegated = paths("xnnpack_vectors")[0].read_bytes()
    path.write_bytes(delegated.replace(b"XnnpackBackend", b"AnotherBackend"))
    with pytest.raises(
        penlight.UnsupportedError, match=r"AnotherBackend.*without that partitioner"
    ):
        penlight.Module.load(path)
