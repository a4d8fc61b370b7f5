"""A matrix of integer * scale + offset in our codes, and the layers that use it.

Our codes have a bfloat16 scale for each 32 elements. Other scales are kept exactly, too:

    torchao's scales                 The codes' scales           A linear layer is
    bfloat16, per row or per 32 n    the same                    one product
    wider, per row                   ones                        one product, times the scales
    wider, per 32 n                  2 or 3 terms of that sum    a product for each term
    for other groups                 ones                        a product by the decoded matrix

Offsets add a thin product, with the sums of the input's groups.
"""

import functools
from collections.abc import Iterable

import torch
from torch import nn
from torch.nn import functional

from penlight.exporting.prequantized.formats import Affine
from penlight.exporting.quantization.codes import GROUP, dequantize, in_groups, packed

# Each holds 8 of a float32's 24 significant bits.
_MOST_TERMS = 3


def _bfloat16_terms(values: torch.Tensor) -> list[torch.Tensor]:
    """The fewest that sum to the values, smallest first. Empty if underflow prevents that."""
    terms: list[torch.Tensor] = []
    while len(terms) < _MOST_TERMS:
        terms.insert(0, values.bfloat16())
        values = values - terms[0]
        if not values.any():
            return terms
    return []


def _terms_of_codes(scales: torch.Tensor, columns: int) -> list[torch.Tensor]:
    """Each is [N, K / 32]. Empty if the scales are better applied apart from the codes."""
    groups = scales.shape[1]
    terms = _bfloat16_terms(scales)
    serves = len(terms) == 1 if groups == 1 else columns // groups % GROUP == 0
    repeats = -(-columns // groups // GROUP)
    return [term.repeat_interleave(repeats, 1) for term in terms] if serves else []


def _sum(parts: Iterable[torch.Tensor]) -> torch.Tensor:
    return functools.reduce(torch.add, parts)


class StoredMatrix(nn.Module):
    """[N, K]: the sum of the codes under each term's scales, times `factors`, plus `offsets`.

    Those two are float32 [N, G], or absent. Inputs and results are float32.
    """

    codes: torch.Tensor
    factors: torch.Tensor | None
    offsets: torch.Tensor | None

    def __init__(self, affine: Affine) -> None:
        super().__init__()
        integers = affine.integers
        self.columns, self.groups = integers.shape[1], affine.scales.shape[1]
        self.bits = 4 if integers.min() >= -8 and integers.max() <= 7 else 8
        fields = in_groups(integers)
        codes, ones = packed(fields, torch.ones(fields.shape[:2]), self.bits)
        terms = _terms_of_codes(affine.scales, self.columns)
        scales = {f"scales{i}": term for i, term in enumerate(terms or [ones])}
        self.term_names = list(scales)
        buffers = {
            "codes": codes,
            "factors": None if terms else affine.scales.contiguous(),
            "offsets": affine.offsets.contiguous() if affine.offsets.any() else None,
            **scales,
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def decoded(self) -> torch.Tensor:
        return self._scaled(_sum(self._terms()), self.factors, self.offsets)

    def rows(self, indices: torch.Tensor) -> torch.Tensor:
        """Picks before it computes, so that the runtime decodes no other row."""
        factors, offsets = (
            None if table is None else functional.embedding(indices, table)
            for table in (self.factors, self.offsets)
        )
        picked = _sum(functional.embedding(indices, term) for term in self._terms())
        return self._scaled(picked, factors, offsets)

    def times(self, x: torch.Tensor) -> torch.Tensor:
        """x Wᵀ. The runtime multiplies by a term without decoding all of it."""
        if self.factors is not None and self.groups > 1:
            return functional.linear(x, self.decoded())
        y = _sum(functional.linear(x, term) for term in self._terms())
        if self.factors is not None:
            y = y * self.factors.flatten()
        if self.offsets is not None:
            y = y + functional.linear(self._by_group(x).sum(-1), self.offsets)
        return y

    def _terms(self) -> list[torch.Tensor]:
        terms = [dequantize(self.codes, getattr(self, x), self.bits) for x in self.term_names]
        return [term[:, : self.columns] for term in terms] if self.columns % GROUP else terms

    def _by_group(self, rows: torch.Tensor) -> torch.Tensor:
        """[..., K] as [..., G, K / G]"""
        return rows.reshape(*rows.shape[:-1], self.groups, self.columns // self.groups)

    def _scaled(
        self, rows: torch.Tensor, factors: torch.Tensor | None, offsets: torch.Tensor | None
    ) -> torch.Tensor:
        if factors is not None:
            rows = (self._by_group(rows) * factors[..., None]).flatten(-2)
        if offsets is not None:
            rows = (self._by_group(rows) + offsets[..., None]).flatten(-2)
        return rows
