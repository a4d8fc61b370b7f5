"""Runs the model in PyTorch, and leaves it as it was."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from penlight._errors import ArgumentError
from penlight.exporting import places
from penlight.exporting.borrowing import borrowed, tensors_of
from penlight.exporting.capture import plain
from penlight.exporting.examples import Example

# Tensors by kind ("output", "gradient of" or "buffer") and name.
Results = dict[tuple[str, str], torch.Tensor]
StandIn = Callable[[torch.Tensor], torch.Tensor]


class ModelError(ArgumentError):
    """The model fails in PyTorch itself."""


@contextlib.contextmanager
def _plain_attention() -> Iterator[None]:
    """nn.Transformer's fast path, which export never takes, gives zeros for padding."""
    enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(enabled)


def _state_saved_by_value(model: torch.nn.Module) -> Any:
    """The backward pass sees state as it was read, even if `forward` goes on to update it.

    PyTorch would fail, or, after a batch norm's update, use the new value.
    """
    state = [x for x in tensors_of(model) if x.layout == torch.strided and not x.requires_grad]
    storages = {x.untyped_storage().data_ptr() for x in state if type(x) is torch.Tensor}

    def save(tensor: torch.Tensor) -> tuple[torch.Tensor, int]:
        is_plain = type(tensor) is torch.Tensor and tensor.layout == torch.strided
        is_state = is_plain and tensor.untyped_storage().data_ptr() in storages
        saved = tensor.detach().clone() if is_state else tensor.detach()
        return saved, saved._version

    def load(saved: tuple[torch.Tensor, int]) -> torch.Tensor:
        tensor, version = saved
        if tensor._version != version:  # with these hooks, PyTorch does not look
            raise RuntimeError(
                f"a tensor of shape {list(tensor.shape)} that it needs has been modified by an "
                "in-place operation"
            )
        return tensor

    return torch.autograd.graph.saved_tensors_hooks(save, load)


@contextlib.contextmanager
def called(
    model: torch.nn.Module,
    example: Example,
    stand_in: StandIn = torch.clone,
    backward: bool = False,
) -> Iterator[list[Any]]:
    """Gives the outputs; the block sees the model as the call left it. Dropout is always alike."""
    args, kwargs = example.mapped(stand_in).arguments()
    with (
        borrowed(model, stand_in),
        _plain_attention(),
        torch.random.fork_rng(devices=[]),
        _state_saved_by_value(model) if backward else contextlib.nullcontext(),
    ):
        torch.default_generator.manual_seed(0)
        try:
            outputs = model(*args, **kwargs)
        except Exception as error:
            line = places.failing_line(error)
            raise ModelError(f"{error}, at {line}" if line else str(error)) from error
        yield pytree.tree_leaves(plain(outputs))


def _as_file_has(x: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(x.resolve_conj()) if x.is_complex() else x


def numbered(outputs: list[Any]) -> Results:
    tensors = (_as_file_has(torch.as_tensor(x).detach()) for x in outputs)
    return {("output", str(i)): x for i, x in enumerate(tensors)}


def target_for(prediction: torch.Tensor) -> torch.Tensor:
    return torch.randn(prediction.shape, generator=torch.Generator().manual_seed(0))


def run(
    model: torch.nn.Module,
    example: Example,
    stand_in: StandIn = torch.clone,
    backward: bool = False,
) -> Results:
    """Unless the first output is one number, the loss is its distance from a random target."""
    with called(model, example, stand_in, backward) as outputs:
        results = numbered(outputs)
        if not backward:
            return results
        # Before the backward pass, in which a checkpoint would update the buffers again.
        state = model.state_dict()
        kept = (name for name, _ in model.named_buffers() if name in state)
        results |= {("buffer", name): _as_file_has(state[name]).clone() for name in kept}
        trainable = {name: p for name, p in model.named_parameters() if p.requires_grad}
        loss = outputs[0]
        if not trainable or not getattr(loss, "requires_grad", False):
            return results
        loss = _as_file_has(loss)
        loss = loss if loss.dim() == 0 else (loss - target_for(loss)).square().mean()
        try:
            gradients = torch.autograd.grad(loss, [*trainable.values()], materialize_grads=True)
        except RuntimeError as error:
            raise ModelError(f"the model's backward pass fails in PyTorch: {error}") from error
        named = zip(trainable, gradients, strict=True)
        return results | {
            ("gradient of", name): _as_file_has(gradient.to_dense()) for name, gradient in named
        }


def failure(model: torch.nn.Module, example: Example) -> ModelError | None:
    """What the model itself raises for the example."""
    try:
        with called(model, example):
            return None
    except ModelError as error:
        return error


def _widened(value: object) -> Any:
    if isinstance(value, torch.Tensor) and value.dtype == torch.float32:
        return value.double()
    return torch.float64 if value is torch.float32 else value


class _Float64(TorchFunctionMode):
    """Also where the model asks for float32, or has it from elsewhere than its attributes."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.Tensor.float:
            func = torch.Tensor.double
        if func.__name__ not in ("__get__", "__set__"):
            args, kwargs = pytree.tree_map(_widened, (args, kwargs))
        return func(*args, **(kwargs or {}))


def run_in_float64(model: torch.nn.Module, example: Example, backward: bool) -> Results:
    with borrowed(model, _widened), _Float64():
        return run(model, example.mapped(_widened), backward=backward)
