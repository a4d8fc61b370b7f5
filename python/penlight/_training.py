"""Training a model."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from penlight import _native
from penlight._arrays import Array, LiveTensor
from penlight._errors import Path, as_integer, as_list, as_named, as_path, as_real, as_text, wrong
from penlight._module import Memory, Module, module_arguments
from penlight._optimizers import Optimizer, optimizer_handle


def _patterns(name: str, patterns: str | Iterable[str]) -> list[str]:
    return [as_text(f"a pattern in {name}", pattern) for pattern in as_list(patterns)]


def _loss_weights(name: str, weights: object) -> list[float]:
    if weights is None:
        return []
    plain = weights.tolist() if hasattr(weights, "tolist") else weights
    numbers = [as_real(f"each of {name}", number) for number in as_list(plain)]
    if not numbers:
        raise wrong(name, "at least one number", weights)
    return numbers


def _decode(stored: str) -> Any:
    try:
        return json.loads(stored)
    except (ValueError, RecursionError):
        return stored


def _encode(key: str, value: object) -> str:
    """Other languages read extras as strings, so a string stays bare where that is unambiguous."""
    if isinstance(value, str) and value.isprintable() and _decode(value) == value:
        return value
    try:
        return json.dumps(value, default=lambda array: array.tolist())
    except (TypeError, ValueError, AttributeError):
        raise wrong(f"extras[{key!r}]", "something that JSON can hold", value) from None


def _optional_handle(optimizer: Optimizer | None) -> _native.Optimizer | None:
    return None if optimizer is None else optimizer_handle(optimizer)


class TrainingModule(Module):
    """A module with a backward pass."""

    _handle: _native.TrainingModule

    @staticmethod
    def load(  # type: ignore[override]
        path: Path,
        data_path: Path | Iterable[Path] | None = None,
        method: str = "forward",
        loss: str | None = None,
        trainable: str | Iterable[str] | None = None,
        threads: int | None = None,
        memory_budget: int | None = None,
        seed: int = 0,
        *,
        input_gradients: str | Iterable[str] = (),
        allow_non_finite: bool = False,
        train: str | Iterable[str] | None = None,
        eval: str | Iterable[str] | None = None,
        precision: str | None = None,
        weight: Iterable[float] | None = None,
        pos_weight: float | Iterable[float] | None = None,
        label_smoothing: float = 0.0,
        ignore_index: int | None = None,
    ) -> TrainingModule:
        """Loads a .pt2 or .pte, with the options of `Module.load` and these.

        Args:
            loss: None if the model's first output is the loss. Or "cross_entropy", "nll", "mse",
                "l1" or "bce_with_logits" of that output; the target is then the last input.
            trainable: glob patterns for the parameters to train; by default, as exported.
            input_gradients: glob patterns for the inputs whose gradients are wanted.
            allow_non_finite: lets an infinite or NaN loss or gradient reach the weights.
            train: glob patterns for the paths of the modules that train as after PyTorch's
                `train()`. Each takes in all that lies within a module that it matches.
            eval: the same for `eval()`: dropouts are off, and running statistics stand still.
                Where the two meet, the pattern that lies within the other wins.
            weight: one for each class. This and the next three are the loss's options, as in
                torch.nn.functional.
            pos_weight: one, or one for each position of the last axis, for "bce_with_logits".
            label_smoothing: for "cross_entropy".
            ignore_index: the label that does not count; by default, -100.
        """
        arguments = module_arguments(
            path, data_path, method, threads, memory_budget, seed, precision
        )
        handle = _native.TrainingModule.create_training(
            *arguments,
            None if loss is None else as_text("loss", loss),
            None if trainable is None else _patterns("trainable", trainable),
            _patterns("input_gradients", input_gradients),
            bool(allow_non_finite),
            [] if train is None else _patterns("train", train),
            [] if eval is None else _patterns("eval", eval),
            _loss_weights("weight", weight),
            _loss_weights("pos_weight", pos_weight),
            as_real("label_smoothing", label_smoothing),
            None if ignore_index is None else as_integer("ignore_index", ignore_index, -(2**63)),
        )
        return TrainingModule(handle, arguments[0].methods())

    def forward_backward(self, *inputs: object, accumulate: bool = False) -> list[Array]:
        """Gives the loss, then the other outputs. Keeps the gradients, or adds to those kept."""
        return self._handle.forward_backward(inputs, bool(accumulate))

    def step(self, optimizer: Optimizer, *inputs: object) -> list[Array]:
        """`forward_backward` and the optimiser's step as one plan, which keeps no gradients."""
        return self._handle.step(optimizer_handle(optimizer), inputs)

    def prepare_step(self, optimizer: Optimizer, *inputs: object) -> Memory:
        """Compiles `step` for inputs of these types and shapes, ahead of the first call."""
        return Memory(*self._handle.prepare_step(optimizer_handle(optimizer), inputs))

    def prepare_forward_backward(self, *inputs: object) -> Memory:
        """As `prepare_step`, for `forward_backward`."""
        return Memory(*self._handle.prepare_step(None, inputs))

    def named_parameters(self) -> dict[str, LiveTensor]:
        """The trainable parameters; a tied one once, under its first name."""
        return {handle.name(): LiveTensor(handle) for handle in self._handle.named_parameters()}

    def named_gradients(self) -> dict[str, LiveTensor]:
        """Those kept: none after `step`, and none for a parameter that the loss does not reach."""
        return {handle.name(): LiveTensor(handle) for handle in self._handle.named_gradients()}

    def input_gradients(self) -> dict[str, Array]:
        """Copies of the latest call's gradients for the inputs that `load` was given."""
        return self._handle.input_gradients()

    def zero_grad(self) -> None:
        """Forgets the kept gradients."""
        self._handle.zero_grad()

    def clip_grad_norm(self, max_norm: float) -> float:
        """Scales the kept gradients down to this joint L2 norm, and gives their former norm."""
        return self._handle.clip_grad_norm(as_real("max_norm", max_norm))

    def save_checkpoint(
        self,
        path: Path,
        optimizer: Optimizer | None = None,
        extras: Mapping[str, object] | None = None,
    ) -> None:
        """Writes, atomically, all that a run needs to go on with the same bits.

        The optimiser's schedules are saved with it. `extras` are small values of your own that
        JSON can hold, such as the position in the data.
        """
        named = {} if extras is None else as_named("extras", extras)
        encoded = {key: _encode(key, value) for key, value in named.items()}
        self._handle.save_checkpoint(as_path("path", path), _optional_handle(optimizer), encoded)

    def load_checkpoint(self, path: Path, optimizer: Optimizer | None = None) -> dict[str, Any]:
        """Restores all of a checkpoint or nothing, and gives its extras.

        The module takes the saved number of threads, unless `load` was given one.
        """
        extras = self._handle.load_checkpoint(as_path("path", path), _optional_handle(optimizer))
        return {key: _decode(stored) for key, stored in extras.items()}
