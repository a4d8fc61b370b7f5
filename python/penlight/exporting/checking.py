"""Compares a saved file with eager PyTorch."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from penlight._errors import ArgumentError, Error
from penlight._module import Module
from penlight._training import TrainingModule
from penlight.exporting.borrowing import borrowed
from penlight.exporting.capture import nodes, plain
from penlight.exporting.examples import Example

# Tensors by kind ("output", "gradient of" or "buffer") and name.
Results = dict[tuple[str, str], torch.Tensor]

_TOLERANCE = 1e-4
# Rounding moves a result about as much as relative noise of this size does. Larger noise follows,
# since the chance that either tips a ReLU or a maximum over is small, and the effect is not.
_NOISE = 1e-6
_NOISE_FACTORS = (1, 1, 10, 10)
_MARGIN = 4


def precision(program: ExportedProgram) -> float:
    """Of the narrowest type that PyTorch computes the program in. The runtime uses float32."""
    values = pytree.tree_leaves([node.meta.get("val") for node in nodes(program)])
    types = {x.dtype for x in values if isinstance(x, torch.Tensor) and x.is_floating_point()}
    return max(torch.finfo(dtype).eps for dtype in types | {torch.float32})


def _shaken(tensor: torch.Tensor, noise: float) -> torch.Tensor:
    if noise == 0 or not tensor.is_floating_point():
        return tensor.clone()
    return tensor * (1 + noise * torch.randn_like(tensor))


def _norm(tensor: torch.Tensor) -> float:
    return float(tensor.double().nan_to_num(0, 0, 0).square().sum().sqrt())


def _distance(found: torch.Tensor, expected: torch.Tensor) -> float:
    """Over the elements that PyTorch has a number for."""
    difference = torch.where((found == expected) | expected.isnan(), 0, found.double() - expected)
    return _norm(difference) if difference.isfinite().all() else torch.inf


def _numbered(outputs: list[object]) -> Results:
    return {("output", str(i)): torch.as_tensor(x).detach() for i, x in enumerate(outputs)}


def _target(prediction: torch.Tensor) -> torch.Tensor:
    return torch.randn(prediction.shape, generator=torch.Generator().manual_seed(0))


@contextlib.contextmanager
def plain_attention() -> Iterator[None]:
    """nn.Transformer's fast path, which export never takes, gives zeros for padding."""
    enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(enabled)


@dataclass(frozen=True)
class Reference:
    """A model, in whatever mode it is in, with one batch."""

    model: torch.nn.Module
    example: Example
    precision: float

    def run(self, noise: float = 0, backward: bool = False) -> Results:
        """Unless the first output is one number, the loss is its distance from a random target."""
        leaves = pytree.tree_map_only(
            torch.Tensor, lambda x: _shaken(x, noise), self.example.leaves
        )
        args, kwargs = replace(self.example, leaves=leaves).arguments()
        with borrowed(self.model, lambda tensor: _shaken(tensor, noise)), plain_attention():
            outputs = pytree.tree_leaves(plain(self.model(*args, **kwargs)))
            results = _numbered(outputs)
            if not backward:
                return results
            state = self.model.state_dict()
            results |= {
                ("buffer", k): state[k] for k, _ in self.model.named_buffers() if k in state
            }
            trainable = {k: p for k, p in self.model.named_parameters() if p.requires_grad}
            loss = outputs[0]
            if trainable and getattr(loss, "requires_grad", False):
                loss = loss if loss.dim() == 0 else (loss - _target(loss)).square().mean()
                gradients = torch.autograd.grad(loss, [*trainable.values()], materialize_grads=True)
                results |= {
                    ("gradient of", k): g for k, g in zip(trainable, gradients, strict=True)
                }
            return results

    def check_forward(self, path: Path, random: bool) -> None:
        with Module.load(path) as module:
            found = _numbered([*module.forward(*self.example.runtime_inputs())])
        self._compare(found, self.run(), None if random else self.run, "in eval mode")

    def check_training(self, path: Path, random: bool) -> None:
        try:
            expected = self.run(backward=True)
        except RuntimeError as error:
            raise ArgumentError(f"the model's backward pass fails in PyTorch: {error}") from error
        if not any(kind == "gradient of" for kind, _ in expected):
            return
        first = expected["output", "0"]
        targets = [] if first.dim() == 0 else [_target(first)]
        loss = "mse" if targets else None
        with TrainingModule.load(path, loss=loss, allow_non_finite=True) as module:
            outputs = module.forward_backward(*self.example.runtime_inputs(), *targets)
            found = _numbered([*outputs[len(targets) :]])
            gradients, state = module.named_gradients(), module.state_dict()
            for (kind, name), value in expected.items():
                if kind == "buffer":
                    found[kind, name] = torch.as_tensor(state.get(name, value))
                elif kind == "gradient of":
                    found[kind, name] = torch.as_tensor(
                        gradients[name].numpy() if name in gradients else torch.zeros_like(value)
                    )
        rerun = None if random else lambda noise: self.run(noise, backward=True)
        self._compare(found, expected, rerun, "in a training step")

    def _compare(
        self, found: Results, expected: Results, rerun: Callable[[float], Results] | None, when: str
    ) -> None:
        """Compares only shapes if there is no `rerun`."""
        for key in [*expected, *found]:
            shapes = [
                list(side[key].shape) if key in side else "none" for side in (found, expected)
            ]
            if shapes[0] != shapes[1]:
                raise Error(f"{when}, {' '.join(key)} has shape {shapes[0]}; PyTorch's {shapes[1]}")
        if rerun is None:
            return

        # A gradient that should be zero, as of a bias before a norm, is all rounding error.
        norms = {key: _norm(value) for key, value in expected.items()}
        largest = max((n for (kind, _), n in norms.items() if kind == "gradient of"), default=0)
        tolerance = max(_TOLERANCE, _MARGIN * self.precision)
        errors = {key: _distance(found[key], value) for key, value in expected.items()}
        suspects = [
            key
            for key in expected
            if errors[key] > tolerance * (norms[key] + (key[0] == "gradient of") * largest / 100)
        ]
        noises = [_NOISE * factor for factor in _NOISE_FACTORS]
        for noise in noises:
            if suspects:
                shaken = rerun(max(noise, self.precision))
                moves = {key: _distance(shaken[key], expected[key]) for key in suspects}
                suspects = [key for key in suspects if errors[key] > _MARGIN * moves[key]]
        if suspects:
            key = suspects[0]
            others = f", and {len(suspects) - 1} more differ" if len(suspects) > 1 else ""
            hint = (
                ". Export keeps neither backward hooks nor the backward of an autograd.Function"
                if key[0] == "gradient of"
                else ""
            )
            raise Error(
                f"{when}, {' '.join(key)} differs from PyTorch's by {errors[key]:.3g}, where its "
                f"norm is {norms[key]:.3g}{others}{hint}"
            )
