"""Which weights are quantised, to how many bits, and how each is laid out as a matrix."""

from dataclasses import dataclass, replace

import torch
from torch import nn

from penlight._errors import ArgumentError
from penlight.exporting.overlaps import overlapping_pairs
from penlight.exporting.properties import owners_of_parameters
from penlight.exporting.quantization.codes import GROUP, dequantize

# A classifier's last layer keeps 8 bits if it has at most this share of the frozen elements.
_SMALL_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Frozen:
    name: str
    weight: nn.Parameter
    owners: list[tuple[nn.Module, str]]
    """A tied weight has several."""
    bits: int

    @property
    def is_transposed(self) -> bool:
        return _is_transposed(self.owners[0][0])

    @property
    def is_channels_last(self) -> bool:
        """A row is in the order (ky, kx, channel), so that a group is of one pixel's channels."""
        is_filter = isinstance(self.owners[0][0], nn.Conv1d | nn.Conv2d)
        return is_filter and self.weight.shape[1] % GROUP == 0

    @property
    def is_embedding(self) -> bool:
        return any(isinstance(module, nn.Embedding) for module, _ in self.owners)

    @property
    def columns(self) -> int:
        return self.weight.shape[0] if self.is_transposed else self.weight.shape[1:].numel()

    def matrix(self) -> torch.Tensor:
        """[outputs, inputs]"""
        values = self.weight.data
        if self.is_transposed:
            return values.T
        return (values.movedim(1, -1) if self.is_channels_last else values).flatten(1)

    def decode(self, codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
        """In the weight's own shape and type."""
        shape, dtype = self.weight.shape, self.weight.dtype
        values: torch.Tensor = dequantize(codes, scales, self.bits)
        values = values[:, : self.columns] if self.columns % GROUP else values
        if self.is_transposed:
            values = values.T
        elif self.is_channels_last:
            values = values.view(shape[0], *shape[2:], shape[1])
            values = values.permute(0, len(shape) - 1, *range(1, len(shape) - 1))
            # A convolution's result takes its filter's strides, and the model may `view` it.
            values = values.clone(memory_format=torch.contiguous_format)
        elif len(shape) > 2:
            values = values.view(shape)
        return values if dtype == values.dtype else values.to(dtype)


def _is_transposed(module: nn.Module) -> bool:
    """GPT-2's linear layer, whose weight is [inputs, outputs]."""
    return type(module).__name__ == "Conv1D"


def _holds_matrices(module: nn.Module) -> bool:
    kinds = (nn.Linear, nn.Embedding, nn.modules.conv._ConvNd, nn.MultiheadAttention)
    rewritten = getattr(module, "max_norm", None) is not None
    return (isinstance(module, kinds) or _is_transposed(module)) and not rewritten


def _output_layer(model: nn.Module, weights: list[Frozen]) -> Frozen | None:
    """The linear layer that scores a vocabulary, or else a small one that ends the model."""
    outputs = {
        module: module.nf if _is_transposed(module) else module.out_features
        for module in model.modules()
        if isinstance(module, nn.Linear) or _is_transposed(module)
    }
    frozen = {module: weight for weight in weights for module, _ in weight.owners}
    layers = [module for module in reversed(outputs) if module in frozen]
    vocabularies = {x.num_embeddings for x in model.modules() if isinstance(x, nn.Embedding)}
    for layer in layers:
        if outputs[layer] in vocabularies:
            return frozen[layer]
    # An adapter of the last layer comes after it, and has as many outputs.
    if not layers or outputs[layers[0]] != next(reversed(outputs.values())):
        return None
    last = frozen[layers[0]]
    is_small = last.weight.numel() <= _SMALL_SHARE * sum(x.weight.numel() for x in weights)
    return last if is_small else None


def _with_ends_in_int8(model: nn.Module, weights: list[Frozen]) -> list[Frozen]:
    """Embeddings and the output layer lose most by rounding. But they may be all that there is."""
    output_layer = _output_layer(model, weights)
    ends = {x for x in weights if x.is_embedding or x is output_layer}
    if len(ends) == len(weights):
        return weights
    return [replace(x, bits=8) if x in ends else x for x in weights]


def frozen_weights(model: nn.Module, bits: int) -> list[Frozen]:
    """Those with rows of a whole group at least, which leaves out small depthwise filters."""
    owners = owners_of_parameters(model)
    names = {parameter: name for name, parameter in model.named_parameters()}
    found = [
        Frozen(names[weight], weight, places, bits)
        for weight, places in owners.items()
        if not weight.requires_grad and weight.is_floating_point() and weight.dim() > 1
        if all(_holds_matrices(module) and name.endswith("weight") for module, name in places)
    ]
    # Codes would hide that a weight follows one that trains.
    pairs = overlapping_pairs(list(owners))
    aliases = {x for pair in pairs if any(x.requires_grad for x in pair) for x in pair}
    found = [x for x in found if x.columns >= GROUP and x.weight not in aliases]
    if not found:
        raise ArgumentError(
            "there is nothing to quantize: no linear, embedding or convolution weight with "
            f"{GROUP} or more inputs is frozen; freeze some with requires_grad_(False)"
        )
    return _with_ends_in_int8(model, found)
