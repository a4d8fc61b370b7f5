"""Arrays on their way in and out."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from penlight import _native
from penlight._errors import ArgumentError

Array = NDArray[Any]

_DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")


class LiveTensor:
    """A parameter or a gradient, where it lives in its module. Reading it makes a copy."""

    __slots__ = ("_handle",)

    def __init__(self, handle: _native.LiveTensor) -> None:
        self._handle = handle

    @property
    def name(self) -> str:
        return self._handle.name()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._handle.shape()

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._handle.dtype())

    def numpy(self) -> Array:
        """A copy of the present value, as `numpy.asarray` gives too."""
        return self._handle.read()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ArgumentError(f"'{self.name}' cannot be read without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> object:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # the CPU

    def __repr__(self) -> str:
        return f"LiveTensor({self.name!r}, shape={self.shape}, dtype={self.dtype})"


def _detached(value: Any) -> Any:
    return value.detach() if getattr(value, "requires_grad", False) else value


def as_capsule(value: Any, _role: str) -> object:
    """The extension's second try, after the buffer protocol: DLPack. None if that fails."""
    if type(value).__name__ == "PyCapsule":
        return value
    for options in ({"max_version": (1, 0)}, {}):
        with contextlib.suppress(Exception):  # each library has errors of its own
            return _detached(value).__dlpack__(**options)
    return None


def as_array(value: Any, role: str) -> object:
    """Its last try: a copy. Complex numbers become pairs along one more axis."""
    if isinstance(value, LiveTensor):
        return value.numpy()
    try:
        array = np.asarray(_detached(value))
    except (TypeError, ValueError, RuntimeError) as error:
        raise ArgumentError(f"{role} cannot be read as an array: {error}") from error
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], -1)
    if array.dtype.name not in _DTYPES:
        found = type(value).__name__ if array.dtype.kind in "OSU" else array.dtype.name
        raise ArgumentError(f"{role} is {found}; expected an array of {', '.join(_DTYPES)}")
    return np.array(array, array.dtype.newbyteorder("="), order="C")
