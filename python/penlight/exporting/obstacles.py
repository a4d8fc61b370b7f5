"""Ways around what `torch.export` refuses in ordinary models. None changes a result."""

import contextlib
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import is_fake
from torch.overrides import TorchFunctionMode


class _ImpossibleDraws(TorchFunctionMode):
    """Decides `torch.rand([]) < 0`, on which models branch whose LayerDrop is off."""

    def __init__(self) -> None:
        super().__init__()
        self._latest: object = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        compares = func in (torch.Tensor.lt, torch.Tensor.__lt__) and args[0] is self._latest
        if compares and isinstance(args[1], int | float) and args[1] <= 0:
            return False
        result = func(*args, **(kwargs or {}))
        if func is torch.rand and result.dim() == 0:
            self._latest = result
        return result


def _recurrent_shapes(x: torch.Tensor, state: Any, *options: Any) -> tuple[torch.Tensor, ...]:
    """Stands in for the loop over time, which would fix the length of the sequence."""
    states = state if isinstance(state, list | tuple) else [state]
    *_, bidirectional, batch_first = options
    output = x.new_empty(*x.shape[:2], states[0].shape[2] * (2 if bidirectional else 1))
    if batch_first:  # with PyTorch's strides
        output = output.transpose(0, 1).contiguous().transpose(0, 1)
    return output, *(torch.empty_like(part) for part in states)


@contextlib.contextmanager
def _loopless(operator: Any) -> Iterator[None]:
    """For the fake tensors of an export only: other threads may be computing."""
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    former = operator.py_kernels[key]

    def kernel(x: torch.Tensor, *others: Any) -> Any:
        return (_recurrent_shapes if is_fake(x) else former)(x, *others)

    try:
        with mock.patch.dict(operator.py_kernels, {key: kernel}):
            operator._dispatch_cache.clear()
            yield
    finally:
        operator._dispatch_cache.clear()


@contextlib.contextmanager
def obstacles_removed() -> Iterator[None]:
    with contextlib.ExitStack() as stack, _ImpossibleDraws(), warnings.catch_warnings():
        # Every recurrent layer assigns these, to no harm.
        warnings.filterwarnings("ignore", r"The tensor attributes? \S+_flat_weights")
        for name in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
            stack.enter_context(_loopless(getattr(torch.ops.aten, name).input))
        yield


def spell_out_keywords(model: torch.nn.Module, keywords: Iterable[str]) -> None:
    """Replaces `**kwargs` in the signature of `forward`, where nothing can be dynamic."""
    original = model.forward
    parameters = inspect.signature(original).parameters
    kept = [p for p in parameters.values() if p.kind is not p.VAR_KEYWORD]
    kind = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(name, kind) for name in keywords if name not in parameters]

    def forward(*args: object, **kwargs: object) -> object:
        return original(*args, **kwargs)

    if added:
        vars(forward)["__signature__"] = inspect.Signature(kept + added)
        vars(model)["forward"] = forward
