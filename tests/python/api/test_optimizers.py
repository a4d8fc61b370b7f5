import numpy as np
import penlight
import pytest
import safetensors.numpy
import torch
import torch.nn.functional as F

from api import models
from api.checks import assert_all_close, assert_close, bits, gradients_of, refused
from api.models import batch_for, convolutional, dot

SETTINGS = [
    ("SGD", {}),
    ("SGD", {"lr": 0.1, "weight_decay": 0.3}),
    ("SGD", {"lr": 0.1, "momentum": 0.9}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.4, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.8, "nesterov": True, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.01, "momentum": 0.5, "maximize": True, "weight_decay": 0.1}),
    ("Adam", {}),
    ("Adam", {"lr": 0.02, "betas": (0.5, 0.7), "eps": 0.01, "weight_decay": 0.3}),
    ("Adam", {"lr": 0.02, "betas": (0.9, 0.3), "amsgrad": True}),
    ("Adam", {"lr": 0.02, "betas": (0.0, 0.0), "eps": 0.01, "maximize": True}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.02, "weight_decay": 0.5, "amsgrad": True, "maximize": True}),
    ("RMSprop", {}),
    ("RMSprop", {"lr": 0.02, "alpha": 0.7, "eps": 0.01, "weight_decay": 0.3}),
    ("RMSprop", {"lr": 0.002, "eps": 1e-3, "momentum": 0.9, "maximize": True}),
    ("RMSprop", {"alpha": 0.9, "eps": 1e-3, "centered": True}),
    ("RMSprop", {"alpha": 0.8, "weight_decay": 0.1, "momentum": 0.5, "centered": True}),
    ("RMSprop", {"alpha": 1.0, "eps": 0.5}),
    ("Adagrad", {}),
    ("Adagrad", {"lr": 0.1, "lr_decay": 0.3, "initial_accumulator_value": 0.5, "eps": 0.01}),
    ("Adagrad", {"weight_decay": 0.3, "maximize": True}),
]


def two_calls(module, optimizer, *batch):
    module.forward_backward(*batch)
    optimizer.step(module.named_gradients())


WAYS = pytest.mark.parametrize("step", [penlight.TrainingModule.step, two_calls])


class Pair:
    """The same model in PyTorch and in Penlight, stepped together."""

    def __init__(self):
        self.model = convolutional().in_torch()
        self.module = convolutional().load(loss="cross_entropy")
        self.steps = 0

    def optimizers(self, name, **settings):
        theirs = getattr(torch.optim, name)(self.model.parameters(), **settings)
        return theirs, getattr(penlight, name)(self.module.named_parameters(), **settings)

    def train(self, theirs, ours, steps, step=penlight.TrainingModule.step, max_norm=None):
        for _ in range(steps):
            x, labels = batch_for(convolutional(), seed=self.steps)
            self.steps += 1
            self.model.zero_grad()
            F.cross_entropy(self.model(x), labels).backward()
            if max_norm:
                torch.nn.utils.clip_grad_norm_(self.model.parameters(), max_norm)
            theirs.step()
            step(self.module, ours, x, labels)
        assert_all_close(self.module.state_dict(), self.model.state_dict(), 1e-4)


@WAYS
@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_every_setting_has_pytorchs_arithmetic(name, settings, step):
    pair = Pair()
    pair.train(*pair.optimizers(name, **settings), 6, step)


def test_the_two_ways_to_step_share_one_state():
    pair = Pair()
    optimizers = pair.optimizers("AdamW", lr=0.01)
    for step in [two_calls, penlight.TrainingModule.step] * 2:
        pair.train(*optimizers, 1, step)


@WAYS
def test_groups_have_settings_of_their_own_and_may_join_late(step):
    pair = Pair()
    optimizers = []
    for library, owner in [(torch.optim, pair.model), (penlight, pair.module)]:
        p = list(dict(owner.named_parameters()).values())
        groups = [{"params": p[:1], "lr": 0.05}, {"params": p[1:3], "weight_decay": 0.0}]
        optimizers.append((library.AdamW(groups, lr=0.01, weight_decay=0.2), p[3:]))
    pair.train(optimizers[0][0], optimizers[1][0], 3, step)
    for optimizer, rest in optimizers:
        optimizer.add_param_group({"params": rest, "betas": (0.5, 0.9)})
    pair.train(optimizers[0][0], optimizers[1][0], 3, step)


@WAYS
def test_rmsprop_follows_pytorch_through_groups_a_schedule_and_a_checkpoint(step, tmp_path):
    def start(library, owner, schedules):
        first, *rest = dict(owner.named_parameters()).values()
        groups = [{"params": [first], "alpha": 0.5, "centered": True}, {"params": rest, "lr": 0.02}]
        optimizer = library.RMSprop(groups, eps=1e-3)
        return optimizer, schedules.CosineAnnealingLR(optimizer, T_max=9)

    def train():
        for _ in range(3):
            pair.train(theirs, ours, 1, step)
            expected.step()
            schedule.step()

    pair = Pair()
    theirs, expected = start(torch.optim, pair.model, torch.optim.lr_scheduler)
    ours, schedule = start(penlight, pair.module, penlight)
    for optimizer in (theirs, ours):
        optimizer.param_groups[1]["momentum"] = 0.5
        optimizer.param_groups[1]["alpha"] = 0.9
    train()
    pair.module.save_checkpoint(tmp_path / "run", ours)
    saved = safetensors.numpy.load_file(tmp_path / "run")
    for name, parameter in pair.model.named_parameters():
        for kind in theirs.state[parameter].keys() - {"step"}:
            assert_close(saved[f"{kind}/{name}"], theirs.state[parameter][kind], 1e-4)

    pair.module = Pair().module
    ours, schedule = start(penlight, pair.module, penlight)
    pair.module.load_checkpoint(tmp_path / "run", ours)
    train()


@WAYS
def test_settings_may_change_between_steps(step):
    pair = Pair()
    optimizers = pair.optimizers("SGD", lr=0.1, dampening=0.5)
    for key, value in [("lr", 0.02), ("momentum", 0.9), ("weight_decay", 0.2), ("momentum", 0.3)]:
        for optimizer in optimizers:
            optimizer.param_groups[0][key] = value
        pair.train(*optimizers, 2, step)


@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_a_group_reads_as_pytorchs_does(name, settings):
    theirs, ours = (each.param_groups[0] for each in Pair().optimizers(name, **settings))
    for key in ours.keys() - {"params"}:
        assert ours[key] == theirs[key]
        assert isinstance(ours[key], bool) == isinstance(theirs[key], bool)


@WAYS
@pytest.mark.parametrize("max_norm", [0.1, 1e3])
def test_the_optimizer_clips_by_the_joint_norm(step, max_norm):
    pair = Pair()
    theirs, ours = pair.optimizers("SGD", lr=0.3, momentum=0.9)
    ours.set_max_grad_norm(max_norm)
    pair.train(theirs, ours, 3, step, max_norm)
    ours.set_max_grad_norm(0)
    pair.train(theirs, ours, 1, step)


@pytest.mark.parametrize("max_norm", [0.1, float("inf")])
def test_clip_grad_norm_scales_the_kept_gradients(max_norm):
    pair = Pair()
    x, labels = batch_for(convolutional())
    F.cross_entropy(pair.model(x), labels).backward()
    pair.module.forward_backward(x, labels)
    norm = torch.nn.utils.clip_grad_norm_(pair.model.parameters(), max_norm)
    assert_close(pair.module.clip_grad_norm(max_norm), norm)
    assert_all_close(pair.module.named_gradients(), gradients_of(pair.model), 1e-4)


def test_gradients_of_ones_own_are_in_pytorchs_order():
    pair = Pair()
    theirs, ours = pair.optimizers("Adam", lr=0.1)
    for name, parameter in pair.model.named_parameters():
        parameter.grad = None if name == "1.bias" else torch.randn_like(parameter)
    theirs.step()
    ours.step(gradients_of(pair.model))
    assert_all_close(pair.module.state_dict(), pair.model.state_dict())


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("StepLR", {"step_size": 3, "gamma": 0.5}),
        ("LinearLR", {}),
        ("LinearLR", {"start_factor": 1.0, "end_factor": 0.1, "total_iters": 4}),
        ("CosineAnnealingLR", {"T_max": 5, "eta_min": 0.01}),
    ],
    ids=str,
)
def test_schedules_follow_pytorch(name, settings):
    pair = Pair()
    theirs, ours = pair.optimizers("SGD", lr=0.1)
    expected = getattr(torch.optim.lr_scheduler, name)(theirs, **settings)
    schedule = getattr(penlight, name)(ours, **settings)
    for _ in range(8):
        assert schedule.get_last_lr() == pytest.approx(expected.get_last_lr())
        pair.train(theirs, ours, 1)
        expected.step()
        schedule.step()


def test_warm_up_rises_to_the_start_of_the_curve():
    optimizer = penlight.SGD(dot().load().named_parameters(), lr=1)
    schedule = penlight.CosineAnnealingLR(optimizer, T_max=2, warmup_steps=4)
    for rate in [0.25, 0.5, 0.75, 1, 1, 0.5, 0]:
        assert optimizer.lr == pytest.approx(rate)
        schedule.step()


@models.static
def square():
    return models.Formula(lambda weight, x: weight * weight * x, 1.0), (torch.tensor(1.0),)


@WAYS
def test_the_optimizer_changes_the_modules_own_weights(step):
    module = square().load()
    weight = module.named_parameters()["weight"]
    optimizer = penlight.SGD([weight], lr=0.1)
    for expected in [0.8, 0.64]:
        step(module, optimizer, *square().inputs)
        assert np.asarray(weight) == pytest.approx(expected)


@WAYS
def test_adamw_decays_apart_from_the_gradient(step):
    module = dot().load()
    optimizer = penlight.AdamW(module.named_parameters(), lr=0.1, weight_decay=0.1)
    step(module, optimizer, np.float32([0.5, 0.5, 0.5]))
    assert module.state_dict()["weight"][0] == pytest.approx(0.89)


@WAYS
def test_momentum_outlasts_batches_and_new_weights(step):
    module = dot().load()
    optimizer = penlight.SGD(module.named_parameters(), lr=0.1, momentum=0.9)
    module.load_state_dict({"weight": np.zeros(3, np.float32)})
    for expected in [-0.1, -0.29, -0.561]:
        step(module, optimizer, np.ones(3, np.float32))
        assert module.state_dict()["weight"][0] == pytest.approx(expected)
        module.load_state_dict(module.state_dict())


def test_step_keeps_no_gradients():
    module = dot().load()
    optimizer = penlight.SGD(module.named_parameters())
    module.forward_backward(*dot().inputs)
    gradients = module.named_gradients()
    module.step(optimizer, *dot().inputs)
    assert module.named_gradients() == {}
    with refused(module, penlight.StateError, "'weight' has no gradient"):
        optimizer.step(gradients)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("SGD", {"lr": -1}, "lr is -1"),
        ("SGD", {"lr": float("nan")}, "lr is nan"),
        ("SGD", {"lr": 10**400}, "lr must be a number"),
        ("SGD", {"lr": "fast"}, "lr must be a number"),
        ("SGD", {"nesterov": True}, "[Nn]esterov"),
        ("Adam", {"betas": (0.9, 1.0)}, "beta"),
        ("Adam", {"betas": 0.9}, "betas must be two numbers"),
        ("RMSprop", {"alpha": -0.1}, "alpha is -0.1"),
    ],
)
def test_bad_settings_are_refused(name, settings, message):
    with pytest.raises(penlight.ArgumentError, match=message):
        getattr(penlight, name)(dot().load().named_parameters(), **settings)


def test_an_optimizer_belongs_to_one_module():
    module, other = dot().load(), dot().load()
    optimizer = penlight.SGD(module.named_parameters())
    other.forward_backward(*dot().inputs)
    before = bits(module.state_dict())
    with refused(other, penlight.ArgumentError, "module"):
        other.step(optimizer, *dot().inputs)
    with refused(other, penlight.ArgumentError, "module"):
        optimizer.step(other.named_gradients())
    with pytest.raises(penlight.ArgumentError, match="another parameter group"):
        optimizer.add_param_group({"params": module.named_parameters()})
    assert bits(module.state_dict()) == before
