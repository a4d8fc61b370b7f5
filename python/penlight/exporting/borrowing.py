"""Using the caller's model without changing it.

A deep copy would not do: many models cannot be copied, and a copy's hooks may still write to the
original.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch


def _tensors(model: torch.nn.Module) -> list[torch.Tensor]:
    attributes = [value for module in model.modules() for value in vars(module).values()]
    found = [*model.parameters(), *model.buffers(), *attributes]
    return list({id(x): x for x in found if type(x) in (torch.Tensor, torch.nn.Parameter)}.values())


def _containers(model: torch.nn.Module) -> Iterator[Any]:
    for module in model.modules():
        yield vars(module)
        yield from (x for x in vars(module).values() if isinstance(x, dict | list | set))


@contextlib.contextmanager
def borrowed(
    model: torch.nn.Module, stand_in: Callable[[torch.Tensor], torch.Tensor]
) -> Iterator[None]:
    """Gives each tensor the elements of its stand-in, then restores those and all attributes."""
    containers = [(container, container.copy()) for container in _containers(model)]
    tensors = [(tensor, tensor.data) for tensor in _tensors(model)]
    try:
        # Tensors over the same elements stay tied.
        made: dict[object, torch.Tensor] = {}
        for tensor, data in tensors:
            if data.layout == torch.strided:
                view = data.data_ptr(), data.dtype, data.shape, data.stride()
                if view not in made:
                    made[view] = stand_in(data)
                tensor.data = made[view]
        yield
    finally:
        for tensor, data in tensors:
            tensor.data = data
        for container, contents in containers:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(contents)


@contextlib.contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Eval mode. Both modes share their weights, so `eval` must not, say, merge adapters."""
    weights = [(parameter, parameter.data) for parameter in model.parameters()]
    with borrowed(model, torch.clone):
        with contextlib.suppress(NotImplementedError):  # as by a module that export made
            model.eval()
        if all(torch.equal(parameter, former) for parameter, former in weights):
            yield
            return
    with borrowed(model, lambda tensor: tensor):
        for module in model.modules():
            module.training = False
        yield
