"""Loss options, keeping the best epoch, and private steps."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from api.checks import bits
from api.models import classifier, static_classifier
from opacus.accountants import RDPAccountant
from safetensors.torch import load_file

from cli.command import error, output, report

FILES = {"data": "data.npz", "out": "out.safetensors"}


@pytest.mark.parametrize("saved", [classifier, static_classifier])
def test_eval_gives_the_weighted_mean_of_the_whole_set(saved, data):
    x, labels = data
    labels[8:16] = labels[20] = 7
    np.savez("data.npz", input=x, target=labels)
    options = {"class_weights": "0.2,3,1", "label_smoothing": 0.1, "ignore_index": 7}
    found = report("eval", saved().path, data="data.npz", batch_size=8, **options)
    scores, weight = saved().in_torch()(x), torch.tensor([0.2, 3, 1])
    expected = F.cross_entropy(scores, labels, weight, ignore_index=7, label_smoothing=0.1)
    assert found["loss"] == pytest.approx(expected.item(), rel=1e-5)
    assert found["accuracy"] == pytest.approx(
        (scores.argmax(1) == labels)[labels != 7].float().mean()
    )
    assert "3 classes" in error(1, "eval", saved().path, data="data.npz", class_weights="1,2")


def test_training_takes_a_positive_weight(data):
    x, labels = data
    targets = F.one_hot(labels).float()
    np.savez("data.npz", input=x, target=targets)
    found = report("train", classifier().path, **FILES, loss="bce_with_logits", pos_weight=3)
    scores = classifier().in_torch()(x)
    expected = F.binary_cross_entropy_with_logits(scores, targets, pos_weight=torch.tensor(3.0))
    assert found["loss"] == pytest.approx(expected.item(), rel=1e-5)


@pytest.fixture
def overfitting(data):
    """The options of a run whose test loss falls and then rises: some test labels are wrong."""
    x, labels = data
    np.savez(
        "test.npz", input=x, target=torch.where(torch.arange(21) < 5, (labels + 1) % 3, labels)
    )
    return FILES | {"eval": "test.npz", "lr": 0.3, "batch_size": 8, "log": "log.jsonl"}


def logged(event, key):
    lines = map(json.loads, Path("log.jsonl").read_text().splitlines())
    return [line[key] for line in lines if line["event"] == event]


def test_patience_stops_the_run_and_keeps_the_best_epoch(overfitting):
    found = report("train", classifier().path, **overfitting, epochs=99, patience=3)
    losses = logged("epoch", "test_loss")
    assert 1 < found["best_epoch"] == np.argmin(losses) + 1 == len(losses) - 3
    kept = report("eval", classifier().path, data="test.npz", weights="out.safetensors")
    assert kept["loss"] == pytest.approx(min(losses), rel=1e-5)
    best = bits(load_file("out.safetensors"))

    # In pieces that end before the best epoch, after it, and after the stop.
    resumed = overfitting | {"checkpoint": "run", "resume": True, "patience": 3}
    for epochs in 1, found["best_epoch"] + 1, 99, 99:
        printed = output("train", classifier().path, **resumed, epochs=epochs)
    assert f"wrote the weights of epoch {found['best_epoch']} " in printed
    assert bits(load_file("out.safetensors")) == best
    assert logged("epoch", "test_loss") == losses
    Path("out.safetensors").unlink()
    assert "held the best epoch" in error(1, "train", classifier().path, **resumed, epochs=99)


def test_a_plateau_goes_by_the_test_loss(overfitting):
    report(
        "train", classifier().path, **overfitting, epochs=30, schedule="plateau", plateau_patience=1
    )
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.3)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=1)
    for rate, loss in zip(logged("step", "lr")[::3], logged("epoch", "test_loss"), strict=True):
        assert rate == pytest.approx(optimizer.param_groups[0]["lr"], rel=1e-5)
        schedule.step(loss)
    assert rate < 0.03


@pytest.mark.parametrize("option", [{"patience": 2}, {"schedule": "plateau"}])
def test_both_need_test_data(option, data):
    assert "give --eval" in error(2, "train", classifier().path, **FILES, **option)


@pytest.mark.filterwarnings("ignore:Optimal order")
def test_a_private_run_reports_all_that_it_spent_across_resumptions(data):
    options = FILES | {"noise_multiplier": 1.5, "max_grad_norm": 1, "batch_size": 2, "delta": 1e-3}
    options |= {"checkpoint": "run", "resume": True}
    assert "epsilon" in output("train", classifier().path, **options, epochs=2)
    found = report("train", classifier().path, **options, epochs=5)
    accountant = RDPAccountant()
    accountant.history = [(1.5, 2 / 21, 55)]
    assert found["epsilon"] == pytest.approx(accountant.get_epsilon(1e-3), rel=1e-5)

    del options["noise_multiplier"], options["delta"]
    assert "--noise-multiplier 1.5" in error(1, "train", classifier().path, **options, epochs=6)
    assert "--max-grad-norm" in error(2, "train", classifier().path, **FILES, noise_multiplier=1)
    fixed = error(
        1, "train", static_classifier().path, **FILES, noise_multiplier=1, max_grad_norm=1
    )
    assert "dynamic batch size" in fixed
