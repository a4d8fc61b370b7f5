"""Ways around what `torch.export` refuses in ordinary models. None changes a result."""

import contextlib
import inspect
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import is_fake
from torch.overrides import TorchFunctionMode

from penlight.exporting import places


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


class _DefaultGenerator(TorchFunctionMode):
    """`generator=None` means the same as none at all, but selects another overload."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = {k: x for k, x in (kwargs or {}).items() if k != "generator" or x is not None}
        return func(*args, **options)


@torch.library.custom_op("penlight::ctc_loss", mutates_args=())
def _ctc_loss(
    log_probs: torch.Tensor,
    targets: torch.Tensor,
    input_lengths: torch.Tensor,
    target_lengths: torch.Tensor,
    blank: int,
    reduction: int,
    zero_infinity: bool,
) -> torch.Tensor:
    """PyTorch's own has an inner result whose shape depends on data, which export refuses."""
    lengths = (input_lengths, target_lengths)
    return torch.ctc_loss(log_probs, targets, *lengths, blank, reduction, zero_infinity)


@_ctc_loss.register_fake
def _ctc_loss_shape(log_probs: torch.Tensor, *others: Any) -> torch.Tensor:
    *_, reduction, _ = others
    return log_probs.new_empty(log_probs.shape[1:-1] if reduction == 0 else ())


class _WholeCtcLoss(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is not torch.nn.functional.ctc_loss:
            return func(*args, **(kwargs or {}))
        given = inspect.signature(func).bind(*args, **(kwargs or {}))
        given.apply_defaults()
        log_probs, targets, *lengths, blank, reduction, zero_infinity = given.args
        for i, numbers in enumerate(lengths):
            if not torch.is_tensor(numbers):
                listed = numbers if isinstance(numbers, list | tuple) else [numbers]
                lengths[i] = torch.stack([torch.scalar_tensor(n, dtype=torch.long) for n in listed])
        mode = ("none", "mean", "sum").index(reduction)
        return _ctc_loss(log_probs, targets, *lengths, blank, mode, zero_infinity)


def _batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    """Moves each class's boxes clear of the others', with no branch on how many there are."""
    reach = torch.cat([boxes.flatten(), boxes.new_zeros(1)]).max() + 1
    return torch.ops.torchvision.nms(boxes + idxs[:, None] * reach, scores, iou_threshold)


@contextlib.contextmanager
def _any_number_of_boxes() -> Iterator[None]:
    """torchvision's `nms` declares that it keeps at least two, and `batched_nms` counts them."""
    context = torch._library.fake_impl.FakeImplCtx
    with contextlib.ExitStack() as stack:
        any_size = context.new_dynamic_size
        stack.enter_context(mock.patch.object(context, "create_unbacked_symint", any_size))
        if boxes := sys.modules.get("torchvision.ops.boxes"):
            # Its code, since models have imported the function by name.
            stack.callback(setattr, boxes.batched_nms, "__code__", boxes.batched_nms.__code__)
            boxes.batched_nms.__code__ = _batched_nms.__code__
        yield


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


class _WholeFunctions(TorchFunctionMode):
    """Keeps the grad mode inside an `autograd.Function` out of the graph.

    PyTorch turns gradients off there, and on again afterwards, unseen by export. So the end of a
    `no_grad` block in it would be recorded as turning them off for the rest of the model.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        # Only the forward of such a function turns forward-mode gradients off.
        if func is torch._C._set_grad_enabled and not torch._C._is_fwd_grad_enabled():
            with torch._C.DisableTorchFunction():
                return func(*args)
        return func(*args, **(kwargs or {}))


def keep_functions_whole(model: torch.nn.Module) -> None:
    """Within the call, since the latest mode is asked first and this one must be ahead of export's.

    Hooks would not do: export calls none after a failure, and the mode would stay.
    """
    original: Any = model._call_impl

    def call(*args: object, **kwargs: object) -> object:
        with _WholeFunctions():
            return original(*args, **kwargs)

    vars(model)["_call_impl"] = call


@contextlib.contextmanager
def _inference_as_no_grad() -> Iterator[None]:
    """Export records `no_grad`, and would differentiate what runs under `inference_mode`."""

    def enter(self: Any) -> None:
        caller = sys._getframe(1)  # PyTorch uses the mode too, to make fake tensors
        decorates = caller.f_globals.get("__name__") == "torch.utils._contextlib"
        replaced = self.mode and (decorates or places.is_models(caller))
        self.block = torch.no_grad() if replaced else torch._C._InferenceMode(self.mode)
        self.block.__enter__()

    def leave(self: Any, *exception: object) -> None:
        self.block.__exit__(*exception)

    with mock.patch.multiple(torch.inference_mode, __enter__=enter, __exit__=leave):
        yield


@contextlib.contextmanager
def obstacles_removed() -> Iterator[None]:
    with (
        contextlib.ExitStack() as stack,
        _ImpossibleDraws(),
        _DefaultGenerator(),
        _WholeCtcLoss(),
        _any_number_of_boxes(),
        _inference_as_no_grad(),
        # A distribution branches on whether its arguments are in range.
        mock.patch.object(torch.distributions.Distribution, "_validate_args", False),
        warnings.catch_warnings(),
    ):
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
