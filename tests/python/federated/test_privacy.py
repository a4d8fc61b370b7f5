"""Clipping and noise."""

import math

import numpy as np
import pytest
import torch
from penlight.federated import client_app, get_arrays

from api import models
from federated.local import ask, values

COUNT = "1.num_batches_tracked"


def train(model, batch, config, **options):
    """Gives the update, and the metrics."""
    start = get_arrays(model.load(loss="cross_entropy"))
    app = client_app(model.path, lambda _: [batch], loss="cross_entropy", threads=1, **options)
    reply = ask(app, start, config)
    update = {name: value - start[name].numpy() for name, value in values(reply["arrays"]).items()}
    return update, dict(reply["metrics"])


def flat(update):
    return np.concatenate([value.ravel() for value in update.values()])


@pytest.mark.parametrize("share", [0.25, 4])
def test_parameters_and_buffers_are_clipped_together_and_counts_stay_home(share):
    model = models.convolutional()
    batch = models.batch_for(model)
    plain, _ = train(model, batch, {"lr": 0.1})
    assert plain.pop(COUNT) == 1
    limit = share * np.linalg.norm(flat(plain))
    clipped, metrics = train(model, batch, {"lr": 0.1}, clip_and_add_noise=(limit, 0))
    assert clipped.pop(COUNT) == 0
    np.testing.assert_allclose(flat(clipped), min(1, share) * flat(plain), atol=1e-6)
    assert metrics == {"num-examples": 1}


@models.saved
def wide():
    return torch.nn.Linear(1000, 100), (torch.randn(8, 1000),)


def test_noise_is_gaussian_and_follows_no_seed():
    def noise():
        np.random.seed(0)
        options = {"clip_and_add_noise": (2, 1.5), "seed": 0}
        return flat(train(wide(), models.batch_for(wide()), {"lr": 0.0}, **options)[0])

    first, second = noise(), noise()
    # With 100,100 samples, each bound is more than seven standard errors.
    assert first.std() == pytest.approx(3, rel=0.02)
    for z in (-2, -1, 0, 0.5, 1, 2):
        assert np.mean(first < 3 * z) == pytest.approx((1 + math.erf(z / 2**0.5)) / 2, abs=0.012)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.025
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.025
