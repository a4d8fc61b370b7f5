"""Replaces a module's parameter with a computation, which an export then traces."""

import contextlib
from collections.abc import Callable, Iterator

import torch
from torch import nn

from penlight.exporting.borrowing import borrowed


def owners_of_parameters(model: nn.Module) -> dict[nn.Parameter, list[tuple[nn.Module, str]]]:
    """The modules that have each, with its name there. A tied parameter has several."""
    owners: dict[nn.Parameter, list[tuple[nn.Module, str]]] = {}
    for module in model.modules():
        for name, parameter in module.named_parameters(recurse=False, remove_duplicate=False):
            owners.setdefault(parameter, []).append((module, name))
    return owners


def replace_by_property(
    module: nn.Module, name: str, read: Callable[[nn.Module], torch.Tensor]
) -> None:
    delattr(module, name)
    module.__class__ = type(type(module).__name__, (type(module),), {name: property(read)})


@contextlib.contextmanager
def restoring(model: nn.Module) -> Iterator[None]:
    """After the block, each module has its own class and attributes again."""
    classes = [(module, type(module)) for module in model.modules()]
    with borrowed(model, lambda tensor: tensor):
        try:
            yield
        finally:
            for module, kind in classes:
                module.__class__ = kind
