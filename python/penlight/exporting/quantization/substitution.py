"""Encodes a model's frozen weights, and puts them in the model: for an export, or for good."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator

import torch
from torch import nn

from penlight._errors import ArgumentError, wrong
from penlight.exporting.borrowing import on_cpu
from penlight.exporting.properties import replace_by_property, restoring
from penlight.exporting.quantization import codes, compensation
from penlight.exporting.quantization.calibration import SPAN, batches_of, hessians
from penlight.exporting.quantization.frozen import Frozen, frozen_weights

_BITS = {"int8": 8, "int4": 4}


def _compensated(
    model: nn.Module, weights: list[Frozen], calibration: object
) -> dict[Frozen, codes.Encoded]:
    encoded = {}
    for weight, spans, samples in hessians(model, weights, batches_of(calibration)):
        pairs = zip(torch.split(weight.matrix(), SPAN, 1), spans, strict=True)
        parts = [compensation.encode(*pair, samples, weight.bits) for pair in pairs]
        encoded[weight] = codes.joined(parts, 1)
    if missed := [x.name for x in weights if x not in encoded and not x.is_embedding]:
        others = f" and {len(missed) - 1} more" if len(missed) > 1 else ""
        warnings.warn(
            f"calibration did not reach '{missed[0]}'{others}; such a weight is rounded as it "
            "would be without calibration",
            stacklevel=1,
        )
    return encoded


def _encoded(
    model: nn.Module, quantize: object, calibration: object
) -> dict[Frozen, codes.Encoded]:
    if not isinstance(quantize, str) or quantize not in _BITS:
        raise wrong("quantize", '"int8" or "int4"', quantize)
    weights = frozen_weights(model, _BITS[quantize])
    done = {} if calibration is None else _compensated(model, weights, calibration)
    return {x: done.get(x) or codes.encode(x.matrix(), x.bits) for x in weights}


def round_frozen_weights(
    model: nn.Module, quantize: str, *, calibration: Iterable[object] | None = None
) -> None:
    """Gives the model, in place, the weights that `export` would store, given these arguments."""
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), on_cpu(model):
        encoded = _encoded(model, quantize, calibration)
    for frozen, stored in encoded.items():
        frozen.weight.data.copy_(frozen.decode(*stored))


def _substitute(frozen: Frozen, stored: codes.Encoded) -> None:
    """Makes the weight a property, which an export sees decode two buffers."""
    rounded = frozen.decode(*stored)
    for module, name in frozen.owners:

        def read(self: nn.Module, name: str = name) -> torch.Tensor:
            if not torch.compiler.is_exporting():
                return rounded
            return frozen.decode(getattr(self, f"{name}_codes"), getattr(self, f"{name}_scales"))

        replace_by_property(module, name, read)
        module.register_buffer(f"{name}_codes", stored[0], persistent=False)
        module.register_buffer(f"{name}_scales", stored[1], persistent=False)


@contextlib.contextmanager
def quantized(
    model: nn.Module, quantize: str | None, calibration: Iterable[object] | None = None
) -> Iterator[None]:
    """Within the block, every export of the model, which is on the CPU, has the same codes."""
    if quantize is None:
        if calibration is not None:
            raise ArgumentError('calibration is for quantized weights; give quantize="int4" too')
        yield
        return
    encoded = _encoded(model, quantize, calibration)
    with restoring(model):
        for frozen, stored in encoded.items():
            _substitute(frozen, stored)
        yield
