"""The noise, the sampler and the accountant: all that a private step's epsilon rests on."""

import itertools
import math

import numpy as np
import penlight
import pytest
import torch
from api.checks import bits
from api.models import batch_for, classifier, mlp
from opacus.accountants import PRVAccountant, RDPAccountant
from scipy import stats

from privacy.oracle import private_sgd

NOTHING = torch.zeros(0, 4), torch.zeros(0, dtype=torch.int64)


def flat(module):
    return np.concatenate([value.ravel() for value in module.state_dict().values()])


@pytest.mark.parametrize("count", [0, 5])
def test_the_noise_is_normal_has_its_deviation_and_ignores_the_seed(count):
    x, labels = (part[:count] for part in mlp().inputs)
    ends = []
    for noise in 0, 3, 3:
        module = mlp().load(seed=1)
        optimizer = private_sgd(module, noise, max_norm=0.5, batch_size=10)
        module.step(optimizer, x, labels)
        ends.append(flat(module))
    module.step(optimizer, x[:0], labels[:0])
    draws = np.array([ends[1] - ends[0], ends[2] - ends[0], flat(module) - ends[2]]) / 0.15
    # Each bound is at least six standard errors.
    size = draws.shape[1]
    for draw in draws:
        assert draw.std() == pytest.approx(1, abs=6 / math.sqrt(2 * size))
        assert stats.kstest(draw, "norm").pvalue > 1e-9
        spectrum = np.abs(np.fft.rfft(draw)) ** 2
        assert np.abs(np.fft.irfft(spectrum, size)[1:]).max() < 8 * math.sqrt(size)
    assert np.abs(np.corrcoef(draws) - np.eye(3)).max() < 6 / math.sqrt(size)


def test_each_example_is_sampled_on_its_own():
    def sampler(batch_size, dataset_size):
        module = classifier().load(loss="cross_entropy", seed=1)
        return private_sgd(module, 1, 1, batch_size, dataset_size).sample_batch

    draw, taken = sampler(90, 300), np.zeros((4000, 300))
    for row in taken:
        batch = draw()
        assert batch == sorted(set(batch))
        row[batch] = 1
    assert np.abs(taken.mean(0) - 0.3).max() < 7 * math.sqrt(0.21 / 4000)
    assert taken.sum(1).var() == pytest.approx(300 * 0.21, rel=0.15)
    assert np.abs(np.corrcoef(taken.T) - np.eye(300)).max() < 7 / math.sqrt(4000)
    assert sampler(90, 300)() != sampler(90, 300)()
    assert sampler(5, 5)() == [0, 1, 2, 3, 4]
    assert 0 < len(sampler(100, 2**40)()) < 200


def spend(phases):
    """An optimiser after (noise, sample rate, steps) for each phase."""
    module = classifier().load(loss="cross_entropy")
    optimizer = penlight.SGD(module.named_parameters(), lr=0)
    for noise, rate, steps in phases:
        optimizer.make_private(noise, 1.0, 4, round(4 / rate))
        for _ in range(steps):
            module.step(optimizer, *NOTHING)
    return module, optimizer


def their_epsilon(kind, phases, delta):
    accountant = kind()
    accountant.history = phases
    return accountant.get_epsilon(delta)


@pytest.mark.filterwarnings("ignore:Optimal order", "ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "phases",
    [[phase] for phase in itertools.product([0.6, 1.1, 4.0], [0.001, 0.02, 0.2], [1, 40, 600])]
    + [[(2.0, 1.0, 5)], [(0.8, 0.004, 20_000)], [(1.0, 0.01, 300), (2.0, 0.05, 200)]],
    ids=str,
)
def test_epsilon_lies_between_opacuss_accountants(phases):
    _, optimizer = spend(phases)
    for delta in 1e-5, 1e-8:
        renyi = their_epsilon(RDPAccountant, phases, delta)
        assert optimizer.epsilon(delta) == pytest.approx(renyi, rel=1e-6)
    assert optimizer.epsilon(1e-5) >= their_epsilon(PRVAccountant, phases, 1e-5)


def test_the_ends_of_the_range():
    assert spend([(1.0, 0.1, 0)])[1].epsilon(1e-5) == 0
    assert spend([(0.0, 0.1, 1)])[1].epsilon(1e-5) == math.inf
    assert 1000 < spend([(0.01, 0.1, 1)])[1].epsilon(1e-5) < math.inf
    with pytest.raises(penlight.ArgumentError, match="delta is 0"):
        spend([(1.0, 0.1, 1)])[1].epsilon(0)
    with pytest.raises(penlight.StateError, match="make_private first"):
        spend([])[1].epsilon(1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ((-1, 1, 8, 100), "noise_multiplier"),
        ((math.nan, 1, 8, 100), "noise_multiplier"),
        ((1, 0, 8, 100), "max_grad_norm"),
        ((1, math.inf, 8, 100), "max_grad_norm"),
        ((1, 1, 0, 100), "expected_batch_size"),
        ((1, 1, 101, 100), "at most dataset_size"),
    ],
)
def test_settings_out_of_range_are_refused(settings, message):
    with pytest.raises(penlight.ArgumentError, match=message):
        spend([])[1].make_private(*settings)


def test_a_checkpoint_keeps_the_count_and_never_ends_privacy(tmp_path):
    phases = [(1.0, 0.01, 30), (2.0, 0.05, 20)]
    module, optimizer = spend(phases)
    module.save_checkpoint(tmp_path / "private", optimizer)
    later, resumed = spend([])
    later.save_checkpoint(tmp_path / "plain", resumed)
    later.load_checkpoint(tmp_path / "private", resumed)
    for pair in (module, optimizer), (later, resumed):
        pair[0].step(pair[1], *NOTHING)
    assert resumed.epsilon(1e-5) == optimizer.epsilon(1e-5) > spend(phases)[1].epsilon(1e-5)
    later.load_checkpoint(tmp_path / "plain", resumed)
    assert resumed.epsilon(1e-5) == optimizer.epsilon(1e-5)


def test_a_step_that_fails_changes_nothing_and_spends_nothing():
    module = classifier().load(loss="cross_entropy")
    optimizer = private_sgd(module, noise=1)
    x, labels = batch_for(classifier())
    x[3, 0] = math.nan
    before = bits(module.state_dict())
    with pytest.raises(penlight.NotFiniteError):
        module.step(optimizer, x, labels)
    assert (bits(module.state_dict()), optimizer.epsilon(1e-5)) == (before, 0)
