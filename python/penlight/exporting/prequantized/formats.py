"""Reads each kind of torchao's tensors as integers, scales and offsets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from penlight._errors import UnsupportedError
from penlight.exporting.prequantized.activations import InputRounding, Levels

REMEDY = (
    "Quantize that layer with torchao 0.18's Int8WeightOnlyConfig, IntxWeightOnlyConfig, "
    "Int8DynamicActivationInt8WeightConfig or Int8DynamicActivationIntxWeightConfig, in the "
    "default packing format; or leave it in floats, and give export `quantize`"
)


@dataclass(frozen=True)
class Affine:
    """A matrix [N, K] of integer * scale + offset, whose rows have G equal groups.

    The row of a convolution's filter is in the order (ky, kx, channel).
    """

    integers: torch.Tensor
    """int8 [N, K]"""
    scales: torch.Tensor
    """float32 [N, G]"""
    offsets: torch.Tensor
    """float32 [N, G]"""
    input_rounding: InputRounding


def is_torchao_tensor(tensor: torch.Tensor) -> bool:
    return any(kind.__module__.partition(".")[0] == "torchao" for kind in type(tensor).__mro__)


def _as_matrix(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.cpu().movedim(1, -1).flatten(1)


def _from_blocks(weight: Any, input_rounding: InputRounding) -> Affine:
    """For the tensors that hold (qdata - zero_point) * scale, with a pair for each block."""

    def for_each_group(values: torch.Tensor) -> torch.Tensor:
        blocks = weight.block_size
        values = values.reshape([n // size for n, size in zip(weight.shape, blocks, strict=True)])
        for axis, size in enumerate(blocks):
            values = values if axis == 1 else values.repeat_interleave(size, axis)
        return _as_matrix(values).float()

    scales = for_each_group(weight.scale)
    zeros = 0 if weight.zero_point is None else for_each_group(weight.zero_point)
    return Affine(_as_matrix(weight.qdata), scales, -zeros * scales, input_rounding)


def _read_int8(weight: Any) -> Affine:
    levels = None
    if (options := weight.act_quant_kwargs) is not None:
        levels = Levels(
            *((-64, 63) if options.reduce_range else (-128, 127)),
            is_symmetric=options.mapping_type.name != "ASYMMETRIC",
            is_per_token=type(options.granularity).__name__ != "PerTensor",
            smallest_scale=torch.finfo(torch.float32).eps,
        )
    static = weight.act_quant_scale, weight.act_quant_zero_point
    return _from_blocks(weight, InputRounding(levels, weight.act_pre_scale, *static))


def _read_intx(weight: Any) -> Affine:
    levels = None if weight.activation_quantization is None else Levels()
    return _from_blocks(weight, InputRounding(levels))


def _nibbles(packed: torch.Tensor) -> torch.Tensor:
    return torch.stack([packed & 15, packed >> 4]).flatten()


def _unpacked_int4(packed: torch.Tensor, shape: torch.Size) -> torch.Tensor:
    """PyTorch's order depends on the CPU. Packing the positions, a digit at a time, reveals it."""
    positions = torch.arange(shape.numel(), dtype=torch.int32).view(shape)
    sources = torch.zeros(shape.numel(), dtype=torch.int32)
    for shift in range(0, shape.numel().bit_length(), 4):
        digits = torch.ops.aten._convert_weight_to_int4pack_for_cpu((positions >> shift) & 15, 1)
        sources |= _nibbles(digits).int() << shift
    unpacked = torch.empty(shape.numel(), dtype=torch.int8)
    unpacked[sources] = _nibbles(packed).char()
    return unpacked.view(shape)


def _read_int4_for_cpu(weight: Any) -> Affine:
    """An element is (nibble - 8) * scale + offset, and `scale_and_zero` is [G, N, 2]."""
    if weight.act_mapping_type is not None:
        raise UnsupportedError("its integers are in an order that only torchao's kernel knows")
    scales, offsets = weight.scale_and_zero.float().permute(2, 1, 0)
    integers = _unpacked_int4(weight.qdata, weight.shape) - 8
    return Affine(integers, scales, offsets, InputRounding(smoothing=weight.act_pre_scale))


_READERS: dict[str, Callable[[Any], Affine]] = {
    "Int8Tensor": _read_int8,
    "IntxUnpackedToInt8Tensor": _read_intx,
    "Int4OpaqueTensor": _read_int4_for_cpu,
}


def read(name: str, weight: torch.Tensor) -> Affine:
    kind = type(weight).__name__
    try:
        if kind not in _READERS:
            raise UnsupportedError(f"it reads only {', '.join(_READERS)}")
        if weight.dim() not in (2, 4):
            raise UnsupportedError("it is neither a matrix nor a 2D convolution's filter")
        return _READERS[kind](weight)
    except (UnsupportedError, AttributeError) as error:  # another release has other attributes
        raise UnsupportedError(
            f"'{name}' is torchao's {kind}, which export cannot store: {error}. {REMEDY}"
        ) from error
