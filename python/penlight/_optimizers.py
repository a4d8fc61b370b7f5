"""Optimisers, with the arguments and arithmetic of torch.optim."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from penlight import _native
from penlight._arrays import LiveTensor
from penlight._errors import ArgumentError, as_integer, as_list, as_named, as_real, wrong

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "SparseAdam"]

Parameters = Mapping[str, LiveTensor] | Iterable[LiveTensor | tuple[str, LiveTensor]]
Groups = Parameters | Iterable[Mapping[str, Any]]

_ALGORITHMS = _native.algorithms()


def _live_tensors(parameters: object) -> list[LiveTensor]:
    items = as_list(parameters.values() if isinstance(parameters, Mapping) else parameters)
    tensors = [item[-1] if isinstance(item, tuple) and item else item for item in items]
    for tensor in tensors:
        if not isinstance(tensor, LiveTensor):
            raise wrong("a parameter", "one of a module's named_parameters()", tensor)
    return tensors


class _Keys:
    """Between a group's keys, as PyTorch has them, and the library's settings, all numbers."""

    def __init__(self, names: Iterable[str], flags: list[str]) -> None:
        self.names = list(names)
        self._flags = flags

    def to_settings(self, values: Mapping[str, object]) -> dict[str, float]:
        settings = {}
        for key, value in values.items():
            if key not in self.names:
                known = ", ".join(self.names)
                raise ArgumentError(f"there is no setting {key!r}; choose among {known}")
            if key == "betas":
                betas = [as_real("a beta", beta) for beta in as_list(value)]
                if len(betas) != 2:
                    raise wrong("betas", "two numbers", value)
                settings["beta1"], settings["beta2"] = betas
            else:
                settings[key] = float(bool(value)) if key in self._flags else as_real(key, value)
        return settings

    def read(self, handle: _native.Optimizer, group: int, key: str) -> object:
        if key not in self.names:
            raise KeyError(key)
        if key == "betas":
            return handle.setting(group, "beta1"), handle.setting(group, "beta2")
        value = handle.setting(group, key)
        return bool(value) if key in self._flags else value


class ParameterGroup(Mapping[str, Any]):
    """A group's "params" and live settings: `group["lr"] = 0.1` holds from the next step."""

    def __init__(
        self, handle: _native.Optimizer, index: int, params: list[LiveTensor], keys: _Keys
    ) -> None:
        self._handle = handle
        self._index = index
        self._params = params
        self._keys = keys

    def __getitem__(self, key: str) -> Any:
        if key == "params":
            return list(self._params)
        return self._keys.read(self._handle, self._index, key)

    def __setitem__(self, key: str, value: object) -> None:
        self._handle.change_settings(self._index, self._keys.to_settings({key: value}))

    def __iter__(self) -> Iterator[str]:
        return iter(["params", *self._keys.names])

    def __len__(self) -> int:
        return 1 + len(self._keys.names)

    def __repr__(self) -> str:
        return repr(dict(self))


class Optimizer:
    """What all optimisers share; make one such as SGD. All its parameters are of one module."""

    __slots__ = ("__weakref__", "_defaults", "_groups", "_handle", "_keys")

    def __init__(self, algorithm: str, params: Groups, **defaults: object) -> None:
        number, flags = _ALGORITHMS[algorithm]
        self._keys = _Keys(defaults, flags)
        self._defaults = defaults
        items = as_list(params.values() if isinstance(params, Mapping) else params)
        groups = items if items and isinstance(items[0], Mapping) else [{"params": items}]
        tensors, settings = self._read_group(groups[0])
        self._handle = _native.Optimizer.create(number, [t._handle for t in tensors], settings)
        self._groups = [ParameterGroup(self._handle, 0, tensors, self._keys)]
        for group in groups[1:]:
            self.add_param_group(group)

    def _read_group(self, group: object) -> tuple[list[LiveTensor], dict[str, float]]:
        given = as_named("a parameter group", group)
        if "params" not in given:
            raise ArgumentError("a parameter group needs 'params'")
        tensors = _live_tensors(given.pop("params"))
        return tensors, self._keys.to_settings(self._defaults | given)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Adds "params" with settings of their own, such as `{"params": head, "lr": 0.1}`."""
        tensors, settings = self._read_group(param_group)
        self._handle.add_param_group([tensor._handle for tensor in tensors], settings)
        index = len(self._groups)
        self._groups.append(ParameterGroup(self._handle, index, tensors, self._keys))

    @property
    def param_groups(self) -> list[ParameterGroup]:
        return list(self._groups)

    @property
    def lr(self) -> float:
        """The first group's learning rate. Setting it sets every group's."""
        return self._handle.setting(0, "lr")

    @lr.setter
    def lr(self, lr: float) -> None:
        for group in self._groups:
            group["lr"] = lr

    def set_max_grad_norm(self, max_norm: float) -> None:
        """Each later update first scales its gradients down to this joint L2 norm; 0 ends that."""
        self._handle.set_max_grad_norm(as_real("max_norm", max_norm))

    def make_private(
        self,
        noise_multiplier: float,
        max_grad_norm: float,
        expected_batch_size: float,
        dataset_size: int,
    ) -> None:
        """Makes each later `module.step` one of DP-SGD; docs/privacy.md says what that promises.

        A step clips each example's gradient to `max_grad_norm`, sums them, adds noise with the
        deviation `noise_multiplier * max_grad_norm`, and divides by `expected_batch_size`.
        """
        self._handle.make_private(
            as_real("noise_multiplier", noise_multiplier),
            as_real("max_grad_norm", max_grad_norm),
            as_real("expected_batch_size", expected_batch_size),
            as_integer("dataset_size", dataset_size),
        )

    def sample_batch(self) -> list[int]:
        """The numbers of the examples for the next private step: a Poisson sample, maybe empty."""
        return self._handle.sample_batch()

    def epsilon(self, delta: float) -> float:
        """What the private steps so far have spent. Checkpoints keep the count."""
        return self._handle.epsilon(as_real("delta", delta))

    def step(self, gradients: Mapping[str, object] | None = None) -> None:
        """Updates with `named_gradients()` or arrays by name; by default, all that are kept."""
        if gradients is None:
            self._handle.step_all()
            return
        if not isinstance(gradients, Mapping):
            raise wrong("gradients", "a mapping with names for keys", gradients)
        kept = [
            gradient._handle
            for name, gradient in gradients.items()
            if isinstance(gradient, LiveTensor) and gradient._handle.name() == name
        ]
        if len(kept) == len(gradients):
            self._handle.step(kept)
        else:
            self._handle.step_with(as_named("gradients", gradients))


def optimizer_handle(optimizer: Optimizer) -> _native.Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise wrong("optimizer", "one of penlight's, such as SGD", optimizer)
    return optimizer._handle


class SGD(Optimizer):
    """torch.optim.SGD."""

    __slots__ = ()

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            "SGD",
            params,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
        )


class Adam(Optimizer):
    """torch.optim.Adam."""

    __slots__ = ()
    _algorithm = "Adam"

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            self._algorithm,
            params,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
        )


class AdamW(Adam):
    """torch.optim.AdamW."""

    __slots__ = ()
    _algorithm = "AdamW"

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)


class RMSprop(Optimizer):
    """torch.optim.RMSprop."""

    __slots__ = ()

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            "RMSprop",
            params,
            lr=lr,
            alpha=alpha,
            eps=eps,
            weight_decay=weight_decay,
            momentum=momentum,
            centered=centered,
            maximize=maximize,
        )


class Adagrad(Optimizer):
    """torch.optim.Adagrad."""

    __slots__ = ()

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            "Adagrad",
            params,
            lr=lr,
            lr_decay=lr_decay,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            eps=eps,
            maximize=maximize,
        )


class SparseAdam(Optimizer):
    """torch.optim.SparseAdam, for the weights of embeddings with `sparse=True`."""

    __slots__ = ()

    def __init__(
        self,
        params: Groups,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__("SparseAdam", params, lr=lr, betas=betas, eps=eps, maximize=maximize)
