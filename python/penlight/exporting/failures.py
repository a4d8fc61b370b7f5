"""Turns a failure of `torch.export` into the model's line, the cause and the remedy."""

import contextlib
import re
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.overrides import TorchFunctionMode

from penlight._errors import UnsupportedError
from penlight.exporting import places
from penlight.exporting.decisions import Decision

_OPENING = "torch.export cannot take the model: "
# Each follows "at its line, it".
_PACKS = (
    "packs sequences, and a packed sequence has no fixed shape. Run the layer on the padded "
    "batch, and take `output[torch.arange(x.shape[0]), lengths - 1]` for the last state. In place "
    "of a bidirectional layer, run a second one on each sequence reversed within its length"
)
_DIFFERENTIATES = (
    "takes a derivative in forward (autograd.grad, backward or torch.func), and a file holds no "
    "backward pass. Write the derivative as a formula, or as a finite difference such as "
    "`(f(x + h) - f(x - h)) / (2 * h)`; leave `backward()` to the training step"
)
_ASSIGNS_DATA = (
    "assigns to `.data`, which export would lose. Write `with torch.no_grad(): weight.copy_(value)`"
    " for a parameter or a buffer, and `x = x + (value - x).detach()` for a computed tensor"
)
_READS_DATA = (
    "uses `.data`, which export cannot follow. Read `x.detach()`, and write under "
    "`torch.no_grad()`, as in `weight.clamp_(-1, 1)`"
)
_OWN_GENERATOR = (
    "draws random numbers from a torch.Generator, which a file cannot hold. Leave out "
    "`generator=`, and pass `seed` when you load the file"
)
_MAPS = "uses torch.vmap. Write the function for a whole batch, with broadcasting"
_USES_NUMPY = "hands a tensor to NumPy, which export cannot follow. Use torch's own functions"
_NEEDS_NUMBER = (
    "hands a dynamic size to code that needs a Python number, such as NumPy's. Use torch's "
    "functions on `torch.full((), size)`, or leave that axis out of dynamic_shapes"
)
_VALIDATES = (
    "validates a distribution's arguments, which branches on their values. Pass validate_args=False"
)
_AVERAGES_BATCHES = (
    "has a BatchNorm with momentum=None, which reads its count of batches as a Python number. "
    "Give it a momentum, such as 0.1"
)
_BRANCHES = (
    "needs a tensor's value in Python, for an `if`, an `assert`, `float()` or the like. Keep it a "
    "tensor: choose with torch.where or torch.cond, remove checks of values, and set LayerDrop to 0"
)
SIZE_REMEDY = (
    "Python may not branch or loop on a size that comes from a tensor's values, and such a size "
    "needs a bound, as those of `x[mask]` and `nonzero` have. Else keep the full size and mask, as "
    "in `x * (torch.arange(x.shape[-1]) < count)`"
)
_COUNTS = f"takes a size, an index or a loop's count from a tensor. {SIZE_REMEDY}"
LOOP_REMEDY = (
    "Use tensor operations in place of a Python loop or branch on the size, and `x.shape[0]` in "
    "place of `len(x)`"
)

_LOST_CALLS = {
    torch._pack_padded_sequence: _PACKS,
    torch.autograd.grad: _DIFFERENTIATES,
    torch.autograd.backward: _DIFFERENTIATES,
    torch.Tensor.backward: _DIFFERENTIATES,
    torch._make_dual: _DIFFERENTIATES,
    torch.Tensor.data.__set__: _ASSIGNS_DATA,  # type: ignore[attr-defined]
}


class _Witness(TorchFunctionMode):
    """Notes the calls of which export fails only later, or which it loses with no word."""

    def __init__(self) -> None:
        super().__init__()
        self.lost: tuple[str, str] | None = None
        self.data_line = ""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        cause = _LOST_CALLS.get(func) or (kwargs.get("generator") and _OWN_GENERATOR)
        if cause and not self.lost and (line := places.running_line()):
            self.lost = line, cause
        if func == torch.Tensor.data.__get__:  # type: ignore[attr-defined]
            self.data_line = self.data_line or places.running_line()
        return func(*args, **kwargs)


def _cause(error: Exception) -> str | None:
    """Of a failure while the model was running."""
    modules = [x.f_globals.get("__name__", "") for x, _ in traceback.walk_tb(error.__traceback__)]
    if "torch._functorch.eager_transforms" in modules:
        return _DIFFERENTIATES
    if ".numpy()" in str(error):
        return _USES_NUMPY
    if isinstance(error, TypeError) and re.search("type '?Sym(Int|Float)", str(error)):
        return _NEEDS_NUMBER
    if not isinstance(error, GuardOnDataDependentSymNode):
        return None
    if any(module.startswith("torch.distributions") for module in modules):
        return _VALIDATES
    if "torch.nn.modules.batchnorm" in modules and error.cond.is_Symbol:
        return _AVERAGES_BATCHES
    is_about_size = error.cond.is_integer or "Size-like symbols: u" in str(error)
    return _COUNTS if is_about_size else _BRANCHES


def _explanation(error: Exception, witness: _Witness, decisions: list[Decision]) -> str:
    line = places.failing_line(error)
    reason = str(error).strip().partition("\n\n")[0]
    if cause := _cause(error):
        return _sentence(line, cause)
    if witness.data_line and "fake tensor" in reason:
        return _sentence(witness.data_line, _READS_DATA)
    if not line and re.search("Constraints violated|dynamic_shapes|Dim\\b", reason):
        conditions = [decision for decision in decisions if decision.conditions]
        culprits = [x for x in conditions if x.by_python or x.question.is_Symbol] or conditions
        lines = [*dict.fromkeys(decision.line for decision in culprits if decision.line)]
        if lines:
            return (
                f"it limits a size that dynamic_shapes leaves open, at {' and '.join(lines[:3])}. "
                f"{LOOP_REMEDY}; or pass Dim.AUTO, and the file takes only the sizes that it is "
                f"right for. PyTorch says: {reason}"
            )
    return f"at {line}: {reason}" if line else reason


def _sentence(line: str, cause: str) -> str:
    return f"at {line}, it {cause}" if line else f"it {cause}"


@contextlib.contextmanager
def failures_explained(decisions: list[Decision]) -> Iterator[None]:
    """Around `torch.export.export`. Also fails if that has lost a part of the model."""
    witness = _Witness()
    try:
        with witness:
            yield
    except Exception as error:
        reason = (
            _sentence(*witness.lost) if witness.lost else _explanation(error, witness, decisions)
        )
        raise UnsupportedError(_OPENING + reason) from error
    if witness.lost:
        raise UnsupportedError(_OPENING + _sentence(*witness.lost))


def refuse_vmap(node: torch.fx.Node) -> None:
    """It exports, as calls that only PyTorch can make."""
    if node.target is torch._functorch.predispatch._add_batch_dim:
        raise UnsupportedError(_OPENING + _sentence(places.line_of(node), _MAPS))
