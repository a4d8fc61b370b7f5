"""Comparisons with eager PyTorch."""

import warnings

import numpy as np
import penlight
import torch
from pte_cases import paths
from torch.utils._pytree import tree_leaves


def load(name, kind=penlight.TrainingModule, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the file holds no values")
        return kind.load(*paths(name), threads=1, **options)


def arrays(tensors):
    return [tensor.detach().numpy() for tensor in tree_leaves(tensors)]


def assert_close(found, expected, label=""):
    if isinstance(expected, torch.Tensor):
        expected = expected.detach().numpy()
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5, err_msg=label, strict=True)


def assert_outputs(found, expected):
    for position, pair in enumerate(zip(found, arrays(expected), strict=True)):
        assert_close(*pair, f"output {position}")


def assert_gradients(module, expected):
    """`expected` maps the module's names to PyTorch's parameters."""
    gradients = module.named_gradients()
    assert list(gradients) == list(expected)
    for name, parameter in expected.items():
        assert_close(np.asarray(gradients[name]), parameter.grad, name)


def trainable(model):
    return {name: value for name, value in model.named_parameters() if value.requires_grad}
