"""Clipping an update and adding noise to it."""

import math
import os
from typing import NamedTuple

import numpy as np

from penlight._arrays import Array
from penlight._errors import as_list, as_real, wrong
from penlight.federated._arrays import Weights


class Privacy(NamedTuple):
    max_norm: float
    noise_multiplier: float


def as_privacy(value: object) -> Privacy:
    numbers = [as_real("each of clip_and_add_noise", number) for number in as_list(value)]
    if len(numbers) != 2 or not (0 < numbers[0] < math.inf and 0 <= numbers[1] < math.inf):
        raise wrong("clip_and_add_noise", "(max_norm > 0, noise_multiplier >= 0)", value)
    return Privacy(*numbers)


def clip_and_add_noise(before: Weights, after: Weights, privacy: Privacy) -> Weights:
    """before + u * min(1, max_norm / |u|) + N(0, (noise_multiplier * max_norm)^2).

    The update u is after - before, and |u| its L2 norm over all floating-point weights. The others
    count steps, which would swamp that norm and tell the size of the data: they stay as before.
    """
    update = {
        name: after[name].astype(np.float64) - value
        for name, value in before.items()
        if value.dtype.kind == "f"
    }
    norm = math.sqrt(sum(float(np.square(change).sum()) for change in update.values()))
    scale = privacy.max_norm / max(norm, privacy.max_norm)
    deviation = privacy.noise_multiplier * privacy.max_norm
    result = dict(before)
    for name, change in update.items():
        noise = deviation * secure_normal(change.size).reshape(change.shape)
        dtype = np.promote_types(before[name].dtype, np.float32)
        result[name] = np.asarray(before[name] + (scale * change + noise), dtype)
    return result


def secure_normal(count: int) -> Array:
    """Box-Muller on the system's cryptographic generator; NumPy's own can be predicted."""
    bits = np.frombuffer(os.urandom(16 * count), np.uint64).reshape(2, count) >> np.uint64(11)
    radius, turn = (bits + 1.0) / 2.0**53  # in (0, 1]
    return np.asarray(np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn))
