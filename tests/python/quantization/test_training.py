"""A float head trains on an int8 backbone, which stays on the integer kernels."""

import numpy as np
import penlight
import pytest
import torch
import torch.nn.functional as F

from quantization.layers import Grid, Weights, kernels_of, save


class Transfer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Weights(16, 3, 3, 3), Weights(32, 16, 3, 3)
        self.head = torch.nn.Linear(32, 4)

    def forward(self, x):
        x = Grid(0.03, 0).round(x)
        x = Grid(0.02, -128).round(F.relu(F.conv2d(x, *self.first())))
        x = Grid(0.02, -128).round(F.relu(F.conv2d(x, *self.second())))
        return self.head(x.mean((2, 3)))


def test_the_head_learns_as_it_does_in_pytorch(tmp_path):
    torch.manual_seed(0)
    model, labels = Transfer(), torch.arange(16) % 4
    x = torch.randn(16, 3, 8, 8) + torch.randn(4, 3, 1, 1)[labels]
    path = save(model, [x], tmp_path / "model.pt2")
    module = penlight.TrainingModule.load(path, loss="cross_entropy")
    ours = penlight.SGD(module.named_parameters(), lr=0.1, momentum=0.9)
    theirs = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)

    losses = []
    for _ in range(60):
        theirs.zero_grad()
        (loss := F.cross_entropy(model(x), labels)).backward()
        theirs.step()
        losses.append((module.step(ours, x.numpy(), labels.numpy())[0], loss.item()))
    np.testing.assert_allclose(*zip(*losses, strict=True), rtol=1e-3)
    assert losses[-1][0] < losses[0][0] / 2

    kernels = kernels_of(path, loss="cross_entropy")
    assert kernels["integer_convolution"] == 3  # with the sums of the mean
    assert "convolution" not in kernels


def test_a_head_whose_result_is_quantised_too_is_refused(tmp_path):
    model, x = Transfer(), torch.randn(2, 3, 8, 8)
    model.register_forward_hook(lambda _model, _inputs, scores: Grid(0.1, 0).round(scores))
    module = penlight.TrainingModule.load(save(model, [x], tmp_path / "model.pt2"), loss="mse")
    with pytest.raises(penlight.ArgumentError, match="reaches no trainable parameter"):
        module.step(penlight.SGD(module.named_parameters()), x, torch.ones(2, 4))
