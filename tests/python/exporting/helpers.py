import zipfile

import numpy as np
import penlight
import torch
from torch import nn


class Net(nn.Module):
    """A linear layer, and a function of the net and its inputs for `forward`."""

    def __init__(self, function, **parts):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x, y=None):
        return self.function(self, x) if y is None else self.function(self, x, y)


def has_eval_graph(path):
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("forward_eval_mode.json") for name in archive.namelist())


def assert_close(found, expected):
    np.testing.assert_allclose(found, torch.as_tensor(expected).detach(), rtol=1e-4, atol=1e-5)


def assert_same_forward(path, model, *inputs):
    assert_close(penlight.Module.load(path).forward(*inputs)[0], model.eval()(*inputs))
