"""`penlight.augment`, as the runtime runs it."""

import itertools
import math

import penlight
import pytest
import torch
import torch.nn.functional as F
from penlight import augment
from torch import nn
from torch.export import Dim
from torchvision.transforms.v2 import functional as vision

from .helpers import assert_close

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SAMPLES = 4000
# How many standard deviations a statistic may stray. Chance exceeds that once in two million.
DEVIATIONS = 5
EVERY_KIND = [
    augment.RandomFlip(),
    augment.RandomCrop(padding=2),
    augment.ColorJitter(0.3, 0.3, 0.3, 0.1),
    augment.GaussianNoise(),
    augment.TimeMask(3),
    augment.FrequencyMask(3),
]


class Augmented(nn.Module):
    """Gives a loss, so that it can train, and the augmented batch."""

    def __init__(self, *augmentations):
        super().__init__()
        self.augmentations = nn.Sequential(*augmentations)
        self.weight = nn.Parameter(torch.ones(()))

    def forward(self, x):
        y = self.augmentations(x)
        return (self.weight * y).mean(), y


def exported(path, example, *augmentations, shapes=None):
    """A function that gives what the next training step makes of a batch."""
    penlight.export(Augmented(*augmentations), example[:2], path, shapes)
    module = penlight.TrainingModule.load(path, seed=1)
    optimizer = penlight.SGD(module.named_parameters(), lr=0.1)
    return lambda x: torch.from_numpy(module.step(optimizer, x)[1])


def copies(sample):
    return sample.expand(SAMPLES, *sample.shape).contiguous()


def choices(outputs, candidates):
    """For each output, the one candidate that it is."""
    matches = (outputs[:, None] == torch.stack(candidates)).flatten(2).all(2)
    assert (matches.sum(1) == 1).all()
    return matches.int().argmax(1)


def assert_frequencies(drawn, probabilities):
    expected = torch.as_tensor(probabilities) * len(drawn)
    counts = torch.bincount(drawn, minlength=len(expected))
    assert ((counts - expected).abs() <= DEVIATIONS * expected.sqrt()).all(), counts


def assert_uniform(drawn, low, high):
    assert low - 1e-5 <= drawn.min() <= drawn.max() <= high + 1e-5
    assert_frequencies(((drawn - low) / (high - low) * 10).long().clamp(0, 9), [0.1] * 10)


def assert_uncorrelated(first, second):
    correlation = torch.corrcoef(torch.stack([first.flatten(), second.flatten()]).double())[0, 1]
    assert correlation.abs() < DEVIATIONS / math.sqrt(first.numel())


def assert_fresh(first_step, second_step):
    """A sample's draw says nothing of its neighbour's, or of its own in the next step."""
    assert_uncorrelated(first_step[:-1], first_step[1:])
    assert_uncorrelated(first_step, second_step)


@pytest.mark.parametrize(("axis", "dtype"), [(-1, torch.float32), (2, torch.uint8)])
def test_a_flip_has_its_probability(path, axis, dtype):
    x = copies(torch.arange(24).view(2, 3, 4).to(dtype))
    step = exported(path, x, augment.RandomFlip(0.3, axis=axis))
    first, second = (choices(step(x), [x[0], x.flip(axis)[0]]) for _ in range(2))
    assert_frequencies(first, [0.7, 0.3])
    assert_fresh(first, second)


def test_two_modules_draw_apart(path):
    x = copies(torch.arange(4.0).view(2, 2))
    step = exported(path, x, augment.RandomFlip(axis=-1), augment.RandomFlip(axis=-2))
    flips = [x[0].flip(axes) for axes in ([], [0], [1], [0, 1])]
    assert_frequencies(choices(step(x), flips), [0.25] * 4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8])
def test_a_crop_is_any_window_of_the_padded_image(path, dtype):
    x = copies(torch.arange(40).view(2, 4, 5).to(dtype))
    step = exported(path, x, augment.RandomCrop(padding=(1, 2), fill=99))
    padded = F.pad(x[0], (2, 2, 1, 1), value=99)
    windows = [padded[:, i : i + 4, j : j + 5] for i, j in itertools.product(range(3), range(5))]
    first, second = (choices(step(x), windows) for _ in range(2))
    assert_frequencies(first, [1 / 15] * 15)
    assert_fresh(first, second)


def factor_of(adjust):
    """Recovers an adjustment's factor, where its result is linear in that."""

    def recover(image, outputs):
        slope = (image - adjust(image, 0.5)) * 2
        return 1 + ((outputs - image) * slope).sum((1, 2, 3)) / slope.square().sum()

    return recover


def turn_of(image, outputs):
    before, after = (vision._color._rgb_to_hsv(x)[..., 0, 0, 0] for x in (image, outputs))
    return (after - before + 0.5) % 1 - 0.5


@pytest.mark.parametrize(
    ("name", "recover", "low", "high"),
    [
        ("brightness", factor_of(vision.adjust_brightness), 0.6, 1.4),
        ("contrast", factor_of(vision.adjust_contrast), 0.6, 1.4),
        ("saturation", factor_of(vision.adjust_saturation), 0.6, 1.4),
        ("hue", turn_of, -0.4, 0.4),
    ],
)
def test_a_change_of_colour_is_torchvisions_by_a_uniform_amount(path, name, recover, low, high):
    image = 0.3 + 0.4 * torch.rand(3, 5, 6)  # so that nothing is clipped
    image[:, 1, 1] = 0.5  # which has no hue
    x = copies(image)
    step = exported(path, x, augment.ColorJitter(**{name: 0.4}))
    outputs = step(x)
    amounts = recover(image, outputs)
    for output, amount in zip(outputs[:50], amounts.tolist(), strict=False):
        assert_close(output, getattr(vision, f"adjust_{name}")(image, amount))
    assert_uniform(amounts, low, high)
    assert_fresh(amounts, recover(image, step(x)))


@pytest.mark.parametrize("channels", [1, 3])
def test_colours_stay_in_range(path, channels):
    x = torch.rand(200, channels, 4, 4)
    y = exported(path, x, augment.ColorJitter(1, 1, 1, 0.5))(x)
    assert (y.min(), y.max()) == (0, 1)


def test_noise_is_normal(path):
    x = torch.rand(SAMPLES, 6)
    step = exported(path, x, augment.GaussianNoise(0.25))
    first, second = ((step(x) - x) / 0.25 for _ in range(2))
    assert_uniform(torch.special.ndtr(first).flatten(), 0, 1)
    assert_uncorrelated(first[:, 0], first[:, 1])
    assert_fresh(first, second)


@pytest.mark.parametrize(("kind", "axis"), [(augment.TimeMask, 2), (augment.FrequencyMask, 1)])
def test_a_mask_has_any_width_and_lies_anywhere_that_it_fits(path, kind, axis):
    x = copies(torch.rand(2, 5, 6))
    step, size = exported(path, x, kind(3, fill=-1)), x[0].shape[axis]
    candidates, probabilities = [x[0]], [1 / 4]
    for width in (1, 2, 3):
        for start in range(size - width + 1):
            candidates.append(x[0].index_fill(axis, torch.arange(start, start + width), -1))
            probabilities.append(1 / 4 / (size - width + 1))
    first, second = (choices(step(x), candidates) for _ in range(2))
    assert_frequencies(first, probabilities)
    assert_fresh(first, second)


def test_several_masks_draw_apart(path):
    x = torch.ones(SAMPLES, 1, 4)
    masked = (exported(path, x, augment.TimeMask(1, count=2))(x) == 0).sum((1, 2))
    # Each is empty half of the time, and two that are not coincide a quarter of the time.
    assert_frequencies(masked, [4 / 16, 9 / 16, 3 / 16])


def test_the_length_can_be_dynamic(path):
    parts = augment.RandomCrop(padding=(1,), fill=1), augment.TimeMask(5)
    step = exported(path, torch.ones(2, 9), *parts, shapes=({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},))
    assert_frequencies((step(torch.ones(SAMPLES, 20)) == 0).sum(1), [1 / 6] * 6)
    assert_frequencies((step(torch.ones(SAMPLES, 3)) == 0).sum(1), [1 / 6] * 3 + [1 / 2])


def test_eval_mode_changes_nothing_and_a_seed_repeats_the_draws(path):
    x = torch.rand(7, 3, 8, 8)
    penlight.export(Augmented(*EVERY_KIND), x[:2], path)
    modules = [penlight.TrainingModule.load(path, seed=seed) for seed in (1, 1, 2)]
    first, again, other = (module.forward_backward(x)[1] for module in modules)
    assert (first == again).all()
    assert (first != other).any()
    assert (modules[0].forward(x)[1] == x.numpy()).all()


def test_gradients_reach_the_elements_that_were_kept(path):
    class Model(Augmented):
        def forward(self, x):
            y = self.augmentations(x * self.weight)
            return y.sum(), y

    model = Model(*EVERY_KIND[:2], *EVERY_KIND[4:])
    model.weight = nn.Parameter(torch.arange(1.0, 31).view(5, 6))
    x = torch.ones(9, 5, 6)
    penlight.export(model, x, path)
    module = penlight.TrainingModule.load(path)
    kept = torch.from_numpy(module.forward_backward(x)[1]).long().flatten()
    assert_close(module.named_gradients()["weight"].numpy().ravel(), kept.bincount(None, 31)[1:])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: augment.RandomFlip(1.5), "p must be a number from 0 to 1"),
        (lambda: augment.RandomCrop(padding=(1, -1)), "padding must be a whole number"),
        (lambda: augment.ColorJitter(hue=0.6), "hue must be a number from 0 to 0.5"),
        (lambda: augment.GaussianNoise(math.nan), "sigma must be a number of at least 0"),
        (lambda: augment.TimeMask(0.1), "max_width must be a whole number"),
        (lambda: augment.FrequencyMask(2)(torch.ones(4, 9)), "give it a batch"),
        (lambda: augment.RandomFlip(axis=0)(torch.ones(4, 9)), "axis 0 of each sample"),
        (lambda: augment.ColorJitter(0.1)(torch.ones(2, 8, 8, 3)), "1 or 3 channels"),
        (lambda: augment.GaussianNoise()(torch.ones(2, 3).byte()), "needs floats"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(penlight.ArgumentError, match=message):
        call()


def test_the_package_imports_it_on_first_use(monkeypatch):
    monkeypatch.delattr(penlight, "augment")
    assert penlight.augment is augment
