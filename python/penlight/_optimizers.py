"""Optimisers, with the arguments and arithmetic of torch.optim."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from penlight import _native
from penlight._arrays import LiveTensor
from penlight._errors import ArgumentError, as_list, as_named, as_real, wrong

Parameters = Mapping[str, LiveTensor] | Iterable[LiveTensor | tuple[str, LiveTensor]]
Groups = Parameters | Iterable[Mapping[str, Any]]

# By penlight_algorithm.
_SGD, _ADAM, _ADAMW = range(3)


def _live_tensors(parameters: object) -> list[LiveTensor]:
    items = as_list(parameters.values() if isinstance(parameters, Mapping) else parameters)
    tensors = [item[-1] if isinstance(item, tuple) and item else item for item in items]
    for tensor in tensors:
        if not isinstance(tensor, LiveTensor):
            raise wrong("a parameter", "one of a module's named_parameters()", tensor)
    return tensors


def _assign(settings: _native.Settings, key: str, value: Any, known: Iterable[str]) -> None:
    if key not in known:
        raise ArgumentError(f"there is no setting {key!r}; choose among {', '.join(known)}")
    if key == "betas":
        betas = [as_real("a beta", beta) for beta in as_list(value)]
        if len(betas) != 2:
            raise wrong("betas", "two numbers", value)
        settings.beta1, settings.beta2 = betas
    elif isinstance(getattr(settings, key), bool):
        setattr(settings, key, bool(value))
    else:
        setattr(settings, key, as_real(key, value))


class ParameterGroup(Mapping[str, Any]):
    """A group's "params" and live settings: `group["lr"] = 0.1` holds from the next step."""

    def __init__(
        self, handle: _native.Optimizer, index: int, params: list[LiveTensor], keys: list[str]
    ) -> None:
        self._handle = handle
        self._index = index
        self._params = params
        self._keys = keys

    def __getitem__(self, key: str) -> Any:
        if key == "params":
            return list(self._params)
        if key not in self._keys:
            raise KeyError(key)
        settings = self._handle.settings(self._index)
        return (settings.beta1, settings.beta2) if key == "betas" else getattr(settings, key)

    def __setitem__(self, key: str, value: object) -> None:
        settings = self._handle.settings(self._index)
        _assign(settings, key, value, self._keys)
        self._handle.set_settings(self._index, settings)

    def __iter__(self) -> Iterator[str]:
        return iter(["params", *self._keys])

    def __len__(self) -> int:
        return 1 + len(self._keys)

    def __repr__(self) -> str:
        return repr(dict(self))


class Optimizer:
    """What SGD, Adam and AdamW share; make one of those. All its parameters are of one module."""

    __slots__ = ("__weakref__", "_defaults", "_groups", "_handle")

    def __init__(self, algorithm: int, params: Groups, **defaults: object) -> None:
        self._defaults = defaults
        items = as_list(params.values() if isinstance(params, Mapping) else params)
        groups = items if items and isinstance(items[0], Mapping) else [{"params": items}]
        tensors, settings = self._read_group(groups[0])
        self._handle = _native.Optimizer.create(algorithm, [t._handle for t in tensors], settings)
        self._groups = [ParameterGroup(self._handle, 0, tensors, list(defaults))]
        for group in groups[1:]:
            self.add_param_group(group)

    def _read_group(self, group: object) -> tuple[list[LiveTensor], _native.Settings]:
        given = as_named("a parameter group", group)
        if "params" not in given:
            raise ArgumentError("a parameter group needs 'params'")
        tensors = _live_tensors(given.pop("params"))
        settings = _native.Settings()
        for key, value in (self._defaults | given).items():
            _assign(settings, key, value, self._defaults)
        return tensors, settings

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Adds "params" with settings of their own, such as `{"params": head, "lr": 0.1}`."""
        tensors, settings = self._read_group(param_group)
        self._handle.add_param_group([tensor._handle for tensor in tensors], settings)
        index = len(self._groups)
        self._groups.append(ParameterGroup(self._handle, index, tensors, list(self._defaults)))

    @property
    def param_groups(self) -> list[ParameterGroup]:
        return list(self._groups)

    @property
    def lr(self) -> float:
        """The first group's learning rate. Setting it sets every group's."""
        return self._handle.settings(0).lr

    @lr.setter
    def lr(self, lr: float) -> None:
        for group in self._groups:
            group["lr"] = lr

    def set_max_grad_norm(self, max_norm: float) -> None:
        """Each later update first scales its gradients down to this joint L2 norm; 0 ends that."""
        self._handle.set_max_grad_norm(as_real("max_norm", max_norm))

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
        raise wrong("optimizer", "penlight's SGD, Adam or AdamW", optimizer)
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
            _SGD,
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
    _algorithm = _ADAM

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
    _algorithm = _ADAMW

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
