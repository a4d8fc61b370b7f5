"""The exceptions, and the checks that keep bad arguments from raising any other."""

import contextlib
import numbers
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

Path = str | os.PathLike[str]


class Error(Exception):
    """Any failure of Penlight. A call that fails leaves the module as it was."""


class ArgumentError(Error, ValueError):
    """An input or an option is wrong."""


class FileError(Error):
    """A file is missing, damaged, of another kind or for another model, or cannot be written."""


class UnsupportedError(Error):
    """A valid model needs something that Penlight lacks."""


class OutOfMemoryError(Error, MemoryError):
    """The machine's memory or the module's budget is too small."""


class StateError(Error):
    """The module is closed, or has no gradients."""


class CancelledError(Error):
    """`Module.cancel` stopped the call."""


class NotFiniteError(Error):
    """The loss or a gradient is infinite or NaN."""


# By penlight_status.
BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: FileError,
    3: UnsupportedError,
    4: FileError,
    5: OutOfMemoryError,
    6: StateError,
    7: CancelledError,
    8: NotFiniteError,
    9: Error,
}


def wrong(name: str, expected: str, value: object) -> ArgumentError:
    return ArgumentError(f"{name} must be {expected}, not {value!r:.80}")


def as_path(name: str, value: Path) -> bytes:
    try:
        path = os.fsencode(value)
    except (TypeError, UnicodeError):
        raise wrong(name, "a path", value) from None
    if b"\0" in path:
        raise wrong(name, "a path", value)
    return path


def as_text(name: str, value: object) -> str:
    if not isinstance(value, str) or any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
        raise wrong(name, "a string", value)
    return value


def as_integer(name: str, value: Any, least: int = 0, bits: int = 63) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong(name, "an integer", value) from None
    if not least <= number < 2**bits:
        raise wrong(name, f"at least {least} and below 2**{bits}", value)
    return number


def as_real(name: str, value: object) -> float:
    if isinstance(value, numbers.Real):
        with contextlib.suppress(OverflowError):
            return float(value)
    raise wrong(name, "a number", value)


def as_list(value: object) -> list[Any]:
    """One item, or several."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [value]


def as_named(name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise wrong(name, "a mapping with names for keys", value)
    return {as_text(f"a key of {name}", key): item for key, item in value.items()}
