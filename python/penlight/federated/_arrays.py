"""The weights that travel: the trainable parameters, and the buffers that training writes."""

from collections.abc import Mapping

import flwr.app
import numpy as np

from penlight._arrays import Array
from penlight._errors import ArgumentError, NotFiniteError, wrong
from penlight._training import TrainingModule

Weights = dict[str, Array]


def get_arrays(module: TrainingModule) -> flwr.app.ArrayRecord:
    """What the devices exchange, for a strategy's `initial_arrays`."""
    return to_record(for_sending(read_weights(module)))


def set_arrays(module: TrainingModule, arrays: flwr.app.ArrayRecord) -> None:
    """Loads all that a strategy aggregated, or nothing."""
    write_weights(module, from_record(arrays))


def read_weights(module: TrainingModule) -> Weights:
    """A tied weight once, under its first name."""
    if not isinstance(module, TrainingModule):
        raise wrong("module", "a TrainingModule", module)
    first_names = {info.name for info in module.weights()}
    changing = module.state_dict(changing_only=True)
    return {name: value for name, value in changing.items() if name in first_names}


def write_weights(module: TrainingModule, received: Mapping[str, Array]) -> Weights:
    """Gives the weights as the module now has them."""
    own = read_weights(module)
    missing = [name for name in own if name not in received]
    unknown = [name for name in received if name not in own]
    if missing or unknown:
        raise ArgumentError(
            "the arrays must be the weights that training changes, as `get_arrays` gives them; "
            f"missing: {_some(missing)}; frozen, tied or unknown: {_some(unknown)}"
        )
    weights = {name: _converted(name, received[name], own[name].dtype) for name in own}
    module.load_state_dict(weights, strict=False)
    return weights


def for_sending(weights: Mapping[str, Array]) -> Weights:
    """Floats only, since some strategies scale arrays in place. Counts are exact in float64."""
    floats = {}
    for name, value in weights.items():
        narrow = value.dtype in (np.float16, np.float32)
        floats[name] = np.asarray(value, np.float32 if narrow else np.float64)
        _require_finite(name, floats[name])
    return floats


def to_record(weights: Mapping[str, Array]) -> flwr.app.ArrayRecord:
    return flwr.app.ArrayRecord({name: flwr.app.Array(value) for name, value in weights.items()})


def from_record(record: flwr.app.ArrayRecord) -> Weights:
    if not isinstance(record, flwr.app.ArrayRecord):
        raise wrong("arrays", "an ArrayRecord", record)
    weights = {}
    for name, array in record.items():
        try:
            weights[name] = np.asarray(array.numpy())
        except (TypeError, ValueError, EOFError) as error:
            raise ArgumentError(f"'{name}' cannot be read as an array: {error}") from error
    return weights


def _converted(name: str, value: Array, dtype: np.dtype[np.generic]) -> Array:
    if value.dtype.kind not in "biuf":
        raise ArgumentError(f"'{name}' is {value.dtype}; expected real numbers")
    _require_finite(name, value)
    if dtype.kind != "f":
        # An average of counts is a fraction, and a server's optimiser may overshoot their range.
        limits = (0, 1) if dtype.kind == "b" else _limits(dtype)
        return np.asarray(np.clip(np.rint(value.astype(np.float64)), *limits), dtype)
    if name.rpartition(".")[2] == "running_var":
        # Noise or a server's optimiser can make it negative, and eval mode takes its root.
        value = np.maximum(value, 0)
    with np.errstate(over="ignore"):
        converted = np.asarray(value, dtype)
    _require_finite(name, converted)
    return converted


def _limits(dtype: np.dtype[np.generic]) -> tuple[int, int]:
    """Of the integers that both `dtype` and float64 hold."""
    info = np.iinfo(dtype.name)
    return max(info.min, -(2**53)), min(info.max, 2**53)


def _require_finite(name: str, value: Array) -> None:
    if not np.isfinite(value).all():
        raise NotFiniteError(f"'{name}' has an infinite or NaN element")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(map(repr, names[:3])) + more if names else "none"
