"""Finds the gradients that a model defines itself. Export keeps only forward passes."""

import torch
from torch.autograd.function import BackwardCFunction
from torch.utils import _pytree as pytree

from penlight.exporting.borrowing import borrowed
from penlight.exporting.capture import plain
from penlight.exporting.checking import plain_attention
from penlight.exporting.examples import Example

# Activation checkpointing gives the gradient of its forward pass, as Penlight does.
_HARMLESS = {"CheckpointFunction"}


def custom_gradients(model: torch.nn.Module, example: Example) -> list[str]:
    """The names of the `autograd.Function`s that the gradient of an output passes through."""
    args, kwargs = example.arguments()
    with borrowed(model, torch.clone), plain_attention():
        outputs = pytree.tree_leaves(plain(model(*args, **kwargs)))
    pending = [getattr(output, "grad_fn", None) for output in outputs]
    seen = set()
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending += [source for source, _ in node.next_functions]
    custom = (node for node in seen if isinstance(node, BackwardCFunction))
    return sorted({type(node).__name__.removesuffix("Backward") for node in custom} - _HARMLESS)
