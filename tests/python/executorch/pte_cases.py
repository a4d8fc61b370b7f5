"""The files that the tests read: for each, its model, its inputs and how it is exported."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pte_models as models
import torch
from torch import nn

KEPT = Path(__file__).parents[2] / "data/formats/executorch"
FOLDER = Path(os.environ.get("PENLIGHT_PTE_FOLDER", KEPT))


@dataclass(frozen=True)
class Case:
    net: Callable[[], nn.Module]
    shape: tuple[int, ...]
    classes: int = 0
    """If any, the file is joint, with a cross-entropy loss."""
    tokens: int = 0
    """If any, the input is indices below this."""
    external: bool = False
    dynamic: bool = False
    delegated: bool = False
    channels_last: bool = False
    stores_buffers: bool = False

    def model(self):
        """Its weights come from NumPy, whose numbers do not change with PyTorch's release."""
        model = models.Classifier(self.net()) if self.classes else self.net().eval()
        random = np.random.default_rng(0)
        for parameter in model.parameters():
            if parameter.numel() == 1 or parameter.min() < parameter.max():
                bound = parameter[0].numel() ** -0.5
                values = random.uniform(-bound, bound, parameter.shape)
                parameter.data = torch.from_numpy(values).float()
        # XNNPACK's exporter takes inputs in either order, but only row-major weights.
        reorders = self.channels_last and not self.delegated
        return model.to(memory_format=torch.channels_last) if reorders else model

    def inputs(self, seed=0, batch=None):
        random = np.random.default_rng(seed + 1)
        shape = (batch or self.shape[0], *self.shape[1:])
        if self.tokens:
            x = torch.from_numpy(random.integers(self.tokens, size=shape))
        else:
            x = torch.from_numpy(random.standard_normal(shape, np.float32))
        if self.channels_last:
            x = x.contiguous(memory_format=torch.channels_last)
        if not self.classes:
            return (x,)
        return x, torch.from_numpy(random.integers(self.classes, size=shape[0]))


IMAGES = (4, 2, 10, 10)

JOINT = {
    "xor": Case(models.Xor, (1, 2), classes=2),
    "xor_ext": Case(models.Xor, (1, 2), classes=2, external=True),
    "joint_dynamic": Case(models.convnet, IMAGES, classes=3, dynamic=True),
    "joint_frozen_ext": Case(models.partly_frozen, IMAGES, classes=3, external=True),
    "joint_buffers": Case(models.normalized, (6, 4), classes=3),
    "joint_stored_buffers": Case(models.normalized, (6, 4), classes=3, stores_buffers=True),
    "joint_sharing": Case(models.Sharing, (3, 4), classes=4),
    "joint_attention": Case(models.Attention, (3, 5), classes=4, tokens=7),
    "joint_xnnpack": Case(models.Xor, (4, 2), classes=2, delegated=True),
}

FORWARD = {
    "convnet": Case(models.convnet, IMAGES),
    "channels_last_ext": Case(models.convnet, IMAGES, channels_last=True, external=True),
    "sharing": Case(models.Sharing, (3, 4)),
    "branches": Case(models.Branches, (2, 4)),
    "sizes": Case(models.Sizes, (6, 4), dynamic=True),
    "operators": Case(models.Operators, (3, 4)),
    "loop": Case(models.Loop, (3, 4)),
    "scan": Case(models.Scan, (5, 4)),
    "spectra": Case(models.Spectra, (3, 24)),
    "chosen": Case(models.Chosen, (6, 4)),
    "xnnpack_images": Case(models.Images, (1, 2, 6, 12), delegated=True),
    "xnnpack_vectors": Case(models.Vectors, (2, 3, 4), delegated=True),
    "xnnpack_dynamic": Case(models.convnet, IMAGES, delegated=True, dynamic=True),
    "xnnpack_channels_last": Case(models.convolution, IMAGES, delegated=True, channels_last=True),
    "xnnpack_ext": Case(models.convnet, IMAGES, delegated=True, external=True),
}

REFUSED = {
    "stale_filters": Case(models.convnet, IMAGES, classes=3, delegated=True),
}

CASES = JOINT | FORWARD | REFUSED


def paths(name):
    """The .pte, and its .ptd if it has one."""
    return FOLDER / f"{name}.pte", FOLDER / f"{name}.ptd" if name.endswith("_ext") else None
