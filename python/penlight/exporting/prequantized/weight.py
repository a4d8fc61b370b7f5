"""What a model finds in place of one of torchao's tensors."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.utils import _pytree as pytree

from penlight._errors import UnsupportedError
from penlight.exporting.prequantized.activations import InputRounding
from penlight.exporting.prequantized.storage import StoredMatrix

_QUESTIONS = {"__get__", "__len__", "dim", "size", "numel", "is_floating_point", "is_complex"}
_VIEWS = {"T", "mT", "H", "mH", "data"}


def _cast(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return x if x.dtype == dtype else x.to(dtype)


def _only_asks(function: Callable[..., Any]) -> bool:
    """Whether it gives a shape, a type or the like, and needs no elements."""
    attribute = getattr(getattr(function, "__self__", None), "__name__", None)
    return function.__name__ in _QUESTIONS and attribute not in _VIEWS


class StoredWeight(torch.Tensor):
    """Has a shape and a type, but no elements. Each function of it works on `matrix` instead.

    As with torchao's tensors, that holds whichever module's code calls the function.
    """

    label: str
    matrix: StoredMatrix
    input_rounding: InputRounding

    @classmethod
    def like(
        cls, weight: torch.Tensor, label: str, matrix: StoredMatrix, input_rounding: InputRounding
    ) -> "StoredWeight":
        made = torch.empty(1, dtype=weight.dtype).expand(weight.shape).as_subclass(cls)
        made.label, made.matrix, made.input_rounding = label, matrix, input_rounding
        return made

    def dequantize(self) -> torch.Tensor:
        values = self.matrix.decoded()
        if self.dim() == 4:
            outputs, channels, height, width = self.shape
            values = values.view(outputs, height, width, channels).permute(0, 3, 1, 2)
            # A convolution's result takes its filter's strides, and the model may `view` it.
            values = values.clone(memory_format=torch.contiguous_format)
        return _cast(values, self.dtype)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if _only_asks(func):
            return super().__torch_function__(func, types, args, kwargs)  # type: ignore[no-untyped-call]
        weight = args[1] if len(args) > 1 else kwargs.get("weight")
        if func in _LAYERS and isinstance(weight, cls):
            return _LAYERS[func](*args, **kwargs)

        def decode(weight: StoredWeight) -> torch.Tensor:
            if weight.input_rounding.changes_input:
                raise UnsupportedError(
                    f"the model calls `{func.__name__}` on '{weight.label}', whose layer torchao "
                    "has made to round or scale its input; export keeps that only in `linear`. "
                    "Give that layer a weight-only configuration"
                )
            return weight.dequantize()

        args, kwargs = pytree.tree_map_only(cls, decode, (args, kwargs))
        return func(*args, **kwargs)


def _linear(
    input: torch.Tensor, weight: StoredWeight, bias: torch.Tensor | None = None
) -> torch.Tensor:
    y = weight.matrix.times(weight.input_rounding(_cast(input, torch.float32)))
    return _cast(y if bias is None else y + bias, input.dtype)


def _embedding(
    input: torch.Tensor, weight: StoredWeight, max_norm: float | None = None, **_: object
) -> torch.Tensor:
    """The other options concern only the table's gradient."""
    if max_norm is not None:
        raise UnsupportedError(
            f"an embedding with max_norm rewrites '{weight.label}', which is quantized; set "
            "max_norm to None, or leave that layer out of `quantize_`"
        )
    return _cast(weight.matrix.rows(input), weight.dtype)


_LAYERS: dict[Callable[..., Any], Callable[..., torch.Tensor]] = {
    functional.linear: _linear,
    functional.embedding: _embedding,
}
