"""Schedules chain, and go on from a rate set by hand, as PyTorch's do."""

import random

import penlight
import pytest
import torch

from api.models import classifier

pytestmark = pytest.mark.filterwarnings("ignore:Detected call of `lr_scheduler.step")


def start(lr=1.0):
    module = classifier().load(loss="cross_entropy")
    first, *rest = module.named_parameters().values()
    return module, penlight.SGD([first], lr=lr), rest


def rates(optimizer):
    return [group["lr"] for group in optimizer.param_groups]


def random_schedule(draw):
    length = draw.randint(1, 6)
    return draw.choice(
        [
            ("StepLR", length, draw.choice([0.0, 0.5, 0.9, 1.1])),
            ("LinearLR", draw.uniform(0.1, 1), draw.choice([0.0, 0.3, 1.0]), length),
            ("CosineAnnealingLR", length, draw.choice([0.0, 0.01])),
        ]
    )


@pytest.mark.parametrize("seed", range(10))
def test_random_programs_give_pytorchs_rates_across_checkpoints(seed, tmp_path):
    draw = random.Random(seed)
    for _ in range(10):
        run_random_program(draw, tmp_path / "run")


def run_random_program(draw, path):
    module, ours, spare = start()
    theirs = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    made, pairs = [], []
    for _ in range(40):
        action = draw.choices(["make", "step", "set", "group", "resume"], [3, 30, 3, 1, 1])[0]
        if action == "make" or not pairs:
            name, *settings = random_schedule(draw)
            made.append((getattr(penlight, name), settings))
            expected = getattr(torch.optim.lr_scheduler, name)(theirs, *settings)
            pairs.append([made[-1][0](ours, *settings), expected])
        elif action == "step":
            schedule, expected = draw.choice(pairs)
            try:
                expected.step()
            except ValueError:  # its cosine cannot turn with a group that was added later
                return
            if min(rates(theirs)) < -1e-12:
                with pytest.raises(penlight.StateError, match="negative"):
                    schedule.step()
                return
            schedule.step()
        elif action == "set":
            group, lr = draw.randrange(len(rates(ours))), draw.random()
            ours.param_groups[group]["lr"] = theirs.param_groups[group]["lr"] = lr
        elif action == "group" and spare:
            ours.add_param_group({"params": [spare.pop()], "lr": 0.5})
            theirs.add_param_group({"params": [torch.zeros(1)], "lr": 0.5})
        elif action == "resume":
            module.save_checkpoint(path, ours)
            module, ours, spare = start(lr=7.0)
            for _ in theirs.param_groups[1:]:
                ours.add_param_group({"params": [spare.pop()]})
            for pair, (kind, settings) in zip(pairs, made, strict=True):
                pair[0] = kind(ours, *settings)
            module.load_checkpoint(path, ours)
        assert rates(ours) == pytest.approx(rates(theirs), rel=1e-9)
        for schedule, expected in pairs:
            assert schedule.get_last_lr() == pytest.approx(expected.get_last_lr(), rel=1e-9)


def test_a_warm_up_goes_on_from_a_rate_set_by_hand():
    _, optimizer, _ = start()
    schedule = penlight.StepLR(optimizer, 1, 0.5, warmup_steps=4)
    optimizer.lr = 0.1
    for rate in [0.2, 0.3, 0.4, 0.4, 0.2]:
        schedule.step()
        assert optimizer.lr == pytest.approx(rate)


@pytest.mark.parametrize(
    "make",
    [
        lambda optimizer: penlight.StepLR(optimizer, 100, warmup_steps=4),
        lambda optimizer: penlight.LinearLR(optimizer, 0.0, 1.0, 4),
    ],
)
@pytest.mark.parametrize("steps", [0, 1])
def test_a_group_that_joins_a_rise_from_nothing_ends_at_its_own_rate(make, steps):
    _, optimizer, rest = start()
    schedule = make(optimizer)
    for step in range(4):
        if step == steps:
            optimizer.add_param_group({"params": rest, "lr": 0.3})
        schedule.step()
    assert rates(optimizer) == pytest.approx([1, 0.3])


def test_a_step_to_a_negative_rate_changes_nothing():
    _, optimizer, rest = start()
    optimizer.add_param_group({"params": rest})
    schedule = penlight.CosineAnnealingLR(optimizer, 4, eta_min=0.5)
    for _ in range(5):
        schedule.step()
    optimizer.param_groups[1]["lr"] = 0.0
    before = rates(optimizer)
    with pytest.raises(penlight.StateError, match="negative"):
        schedule.step()
    assert rates(optimizer) == before
    optimizer.lr = before[0]
    schedule.step()
    assert optimizer.lr == pytest.approx(0.75)


def test_a_program_that_goes_from_one_schedule_to_the_next_resumes_in_either(tmp_path):
    def train_until(last, path):
        module, optimizer, _ = start()
        schedule = penlight.LinearLR(optimizer, 0.1, 1.0, 3)
        extras = module.load_checkpoint(path, optimizer) if path.exists() else {"step": 0}
        for step in range(extras["step"], last):
            if step == 3:
                schedule = penlight.CosineAnnealingLR(optimizer, 10)
            schedule.step()
        module.save_checkpoint(path, optimizer, {"step": last})
        return optimizer.lr

    for last in range(1, 10):
        assert train_until(last, tmp_path / "run") == train_until(last, tmp_path / f"{last}")


def test_a_checkpoint_with_other_schedules_is_never_followed_in_part(tmp_path):
    module, optimizer, _ = start()
    module.save_checkpoint(tmp_path / "none", optimizer)
    for schedule in [penlight.LinearLR(optimizer), penlight.StepLR(optimizer, 2)]:
        schedule.step()
    module.save_checkpoint(tmp_path / "two", optimizer)

    module, optimizer, _ = start()
    schedule = penlight.LinearLR(optimizer)
    with pytest.raises(penlight.FileError, match=r"2 schedules in use.*make them all"):
        module.load_checkpoint(tmp_path / "two", optimizer)
    module.load_checkpoint(tmp_path / "none", optimizer)
    with pytest.raises(penlight.StateError, match="no longer has this schedule"):
        schedule.step()


@pytest.mark.parametrize("seed", range(30))
def test_a_plateau_lowers_the_rates_when_pytorchs_does_across_checkpoints(seed, tmp_path):
    draw = random.Random(seed)
    settings = {
        "mode": draw.choice(["min", "max"]),
        "factor": draw.choice([0.1, 0.7]),
        "patience": draw.randint(0, 3),
        "threshold": draw.choice([1e-4, 0.1]),
        "threshold_mode": draw.choice(["rel", "abs"]),
        "cooldown": draw.randint(0, 2),
        "min_lr": draw.choice([0, 0.01]),
        "eps": draw.choice([1e-8, 0.05]),
    }

    def make():
        module, optimizer, spare = start()
        optimizer.add_param_group({"params": spare, "lr": 0.3})
        schedules = (
            penlight.StepLR(optimizer, 7, 0.9),
            penlight.ReduceLROnPlateau(optimizer, **settings),
        )
        return module, optimizer, *schedules

    theirs = torch.optim.SGD([{"params": torch.zeros(1), "lr": lr} for lr in (1.0, 0.3)])
    their_steps = torch.optim.lr_scheduler.StepLR(theirs, 7, 0.9)
    their_plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(theirs, **settings)
    module, ours, steps, plateau = make()
    metric = draw.choice([-1.0, 1.0])
    for epoch in range(40):
        metric += draw.gauss(0, 0.1)
        for by_steps, by_metric in (steps, plateau), (their_steps, their_plateau):
            by_steps.step()
            by_metric.step(float("nan") if 20 <= epoch < 27 else metric)
        assert rates(ours) == pytest.approx(rates(theirs), rel=1e-12)
        assert plateau.get_last_lr() == rates(ours)
        if draw.random() < 0.1:
            module.save_checkpoint(tmp_path / "run", ours)
            module, ours, steps, plateau = make()
            module.load_checkpoint(tmp_path / "run", ours)
    assert rates(ours)[0] < 0.5


def test_a_plateau_and_a_curve_cannot_stand_for_each_other(tmp_path):
    module, optimizer, _ = start()
    penlight.ReduceLROnPlateau(optimizer)
    module.save_checkpoint(tmp_path / "run", optimizer)
    module, optimizer, _ = start()
    curve = penlight.StepLR(optimizer, 1)
    module.load_checkpoint(tmp_path / "run", optimizer)
    with pytest.raises(penlight.StateError, match="takes a metric"):
        curve.step()
    with pytest.raises(penlight.ArgumentError, match="below 1"):
        penlight.ReduceLROnPlateau(optimizer, factor=1)
