"""Puts stored weights in place of a model's torchao tensors, for the time of an export."""

import contextlib
from collections.abc import Iterator

import torch
from torch import nn
from torch.nn import functional

from penlight._errors import ArgumentError, UnsupportedError
from penlight.exporting.prequantized import formats
from penlight.exporting.prequantized.storage import StoredMatrix
from penlight.exporting.prequantized.weight import StoredWeight
from penlight.exporting.properties import owners_of_parameters, replace_by_property, restoring

# In 16 bits, torchao rounds each weight, sum and scale of an input to that type.
_TOLERANCE_IN_FLOAT32 = 1e-4
_TOLERANCE_IN_16_BITS = 3e-2
_TRIAL_ROWS = 4


@torch.no_grad()
def _require_same_results(original: torch.Tensor, stored: StoredWeight) -> None:
    """The export's check sees only the stored weight, so this compares that with torchao's."""
    if original.dim() == 2:
        static = stored.input_rounding.scale
        rows = (_TRIAL_ROWS,) if static is None else static.shape[:-1]
        generator = torch.Generator().manual_seed(0)
        x = torch.randn(*rows, original.shape[1], generator=generator).to(original.dtype)
        expected = functional.linear(x.to(original.device), original)
        found = functional.linear(x, stored)
    else:
        expected, found = original.dequantize(), stored.dequantize()
    expected = expected.float().cpu()
    tolerance = _TOLERANCE_IN_FLOAT32 if original.dtype == torch.float32 else _TOLERANCE_IN_16_BITS
    if not torch.dist(found.float(), expected) <= tolerance * expected.norm():
        raise UnsupportedError(
            f"'{stored.label}' is torchao's {type(original).__name__}, but its layer does not give "
            f"what its integers and scales imply. {formats.REMEDY}"
        )


def _stored(name: str, weight: torch.Tensor) -> StoredWeight:
    if weight.requires_grad:
        raise ArgumentError(
            f"'{name}' is quantized and so cannot train; freeze it with requires_grad_(False)"
        )
    affine = formats.read(name, weight)
    stored = StoredWeight.like(weight, name, StoredMatrix(affine), affine.input_rounding)
    _require_same_results(weight, stored)
    return stored


def _substitute(stored: StoredWeight, owners: list[tuple[nn.Module, str]]) -> None:
    for module, name in owners:
        replace_by_property(module, name, lambda _module: stored)
    # An export finds the buffers through these.
    module, name = owners[0]
    module.add_module(f"{name}_matrix", stored.matrix.train(module.training))
    module.add_module(f"{name}_input", stored.input_rounding.train(module.training))


@contextlib.contextmanager
def torchao_weights_stored(model: nn.Module) -> Iterator[None]:
    """Within the block, the model has no tensor of torchao's, and gives the same results."""
    owners = owners_of_parameters(model)
    weights = {name: x for name, x in model.named_parameters() if formats.is_torchao_tensor(x)}
    with restoring(model) if weights else contextlib.nullcontext():
        for name, weight in weights.items():
            with torch.inference_mode(False):
                _substitute(_stored(name, weight), owners[weight])
        yield
