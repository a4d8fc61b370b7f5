"""Example inputs, and which of their axes may vary."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.export import Dim, dynamic_shapes
from torch.utils import _pytree as pytree

from penlight._errors import wrong


def _own(leaf: object) -> object:
    """Export takes one tensor that is given twice, as labels often are, for one input."""
    if isinstance(leaf, np.ndarray):
        leaf = torch.from_numpy(leaf.copy())
    if isinstance(leaf, torch.Tensor):
        return leaf.detach().cpu().clone(memory_format=torch.contiguous_format)
    return leaf


def _resized(tensor: torch.Tensor, axis: int, size: int) -> torch.Tensor:
    """Repeats the samples. Real ones are rolled, since equal samples give a norm no variance."""
    count = -(-size // tensor.shape[axis])
    copies = [tensor.roll(i if tensor.is_floating_point() else 0) for i in range(count)]
    return torch.cat(copies, axis).narrow(axis, 0, size).contiguous()


@dataclass(frozen=True)
class Example:
    """The arguments of one call, flattened."""

    leaves: list[Any]
    structure: pytree.TreeSpec
    shapes: list[Any]
    """For each leaf, its part of `dynamic_shapes`: None, or for a tensor, {axis: Dim}."""

    @staticmethod
    def of(inputs: object, keywords: Mapping[str, object] | None) -> Example:
        if keywords is not None and not isinstance(keywords, Mapping):
            raise wrong("kwargs", "a mapping", keywords)
        if isinstance(inputs, Mapping):
            keywords = {**inputs, **(keywords or {})}
            inputs = ()
        elif isinstance(inputs, torch.Tensor | np.ndarray):
            inputs = (inputs,)
        if not isinstance(inputs, tuple | list):
            raise wrong("example_inputs", "a tensor, a tuple or a mapping of keywords", inputs)
        leaves, structure = pytree.tree_flatten((tuple(inputs), dict(keywords or {})))
        return Example([_own(leaf) for leaf in leaves], structure, [None] * len(leaves))

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Copies, since a model may write to its inputs."""
        args, kwargs = pytree.tree_unflatten([_own(leaf) for leaf in self.leaves], self.structure)
        return args, kwargs

    def tensors(self) -> list[torch.Tensor]:
        return [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]

    def runtime_inputs(self) -> list[object]:
        """Export bakes all but tensors and dynamic integers into the graph."""
        return [
            leaf
            for leaf, shape in zip(self.leaves, self.shapes, strict=True)
            if isinstance(leaf, torch.Tensor) or shape is not None
        ]

    def dynamic_shapes(self, model: torch.nn.Module) -> Any:
        if all(shape is None for shape in self.shapes):
            return None
        args, kwargs = pytree.tree_unflatten(self.shapes, self.structure)
        return dynamic_shapes._combine_args(model, args, kwargs)

    def resized(self, new_size: Callable[[int], int]) -> Example:
        """With another size for each dynamic axis."""
        leaves = list(self.leaves)
        for i, shape in enumerate(self.shapes):
            for axis in shape if isinstance(shape, dict) else ():
                if (size := leaves[i].shape[axis]) not in (0, new_size(size)):
                    leaves[i] = _resized(leaves[i], axis, new_size(size))
        return replace(self, leaves=leaves)

    def with_shapes(self, model: torch.nn.Module, specification: object) -> Example:
        """With `dynamic_shapes` in any form that `torch.export.export` takes."""
        if isinstance(specification, torch.export.ShapesCollection | torch.export.AdditionalInputs):
            raise wrong("dynamic_shapes", "a dict or a tuple", specification)
        if not specification:
            return self
        args, kwargs = pytree.tree_unflatten(self.leaves, self.structure)
        named: Any = dynamic_shapes._combine_args(model, args, kwargs)
        dynamic_shapes._check_dynamic_shapes(named, specification)  # type: ignore[arg-type]
        shapes = list(self.shapes)

        def note(_path: object, position: int, shape: Any) -> None:
            if isinstance(self.leaves[position], torch.Tensor) and shape is not None:
                axes = shape.items() if isinstance(shape, dict) else enumerate(shape)
                shape = {axis: dim for axis, dim in axes if _varies(dim)} or None
            shapes[position] = shape if _varies(shape) else None

        args, kwargs = pytree.tree_unflatten(range(len(shapes)), self.structure)
        positions: Any = dynamic_shapes._combine_args(model, args, kwargs)
        if isinstance(specification, tuple | list):
            positions = type(specification)(positions.values())
        dynamic_shapes._tree_map_with_path(note, positions, specification, tree_name="inputs")
        return replace(self, shapes=shapes)

    def batchings(self) -> Iterator[Example]:
        """Guesses at the inputs whose first axis is the batch, the likeliest first.

        They are as long as the first tensor; but one such, say a square mask, may be so by chance.
        """
        lengths = {
            i: len(leaf)
            for i, leaf in enumerate(self.leaves)
            if isinstance(leaf, torch.Tensor) and leaf.dim() > 0
        }
        alike = [i for i, length in lengths.items() if length == next(iter(lengths.values()))]
        for count in range(len(alike), max(len(alike) - 3, 0), -1):
            for chosen in itertools.combinations(alike, count):
                shapes = [{0: Dim.AUTO} if i in chosen else None for i in range(len(self.leaves))]
                yield replace(self, shapes=shapes)


def _varies(dim: object) -> bool:
    return not (dim is None or isinstance(dim, int) or dim == Dim.STATIC)
