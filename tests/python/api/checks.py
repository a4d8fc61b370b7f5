"""Assertions on arrays and on dictionaries of them."""

import contextlib

import numpy as np
import pytest
import torch


def as_numpy(value):
    return value.detach().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)


def assert_close(actual, expected, tolerance=1e-5, name=""):
    """In relative L2 norm."""
    actual, expected = as_numpy(actual), as_numpy(expected)
    assert actual.shape == expected.shape, name
    error = np.linalg.norm(actual.astype(float).ravel() - expected.ravel())
    assert error <= tolerance * np.linalg.norm(expected.ravel()), (name, actual, expected)


def assert_all_close(actual, expected, tolerance=1e-5):
    assert list(actual) == list(expected)
    for name in expected:
        assert_close(actual[name], expected[name], tolerance, name)


def bits(tensors):
    return {name: as_numpy(tensor).tobytes() for name, tensor in tensors.items()}


def gradients_of(model):
    return {name: p.grad for name, p in model.named_parameters() if p.grad is not None}


@contextlib.contextmanager
def refused(module, error, match):
    """The block raises `error`, and leaves the module's weights as they were."""
    before = bits(module.state_dict())
    with pytest.raises(error, match=match):
        yield
    assert bits(module.state_dict()) == before
