"""`torch.export.export`, for models as their authors wrote them."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from penlight._errors import UnsupportedError
from penlight.exporting.borrowing import borrowed
from penlight.exporting.examples import Example
from penlight.exporting.obstacles import obstacles_removed, spell_out_keywords

# The key, in an input's metadata, of its shape as the user gave it.
EXAMPLE_SHAPE = "penlight_example_shape"

_NUMBERS = (torch.Tensor, int, float, torch.SymInt, torch.SymFloat, torch.SymBool)


def plain(output: Any) -> Any:
    """Dicts and tuples of tensors. Other objects, such as key-value caches, are left out."""
    if isinstance(output, tuple) and hasattr(output, "_asdict"):
        output = output._asdict()
    if isinstance(output, Mapping):
        items = ((key, plain(value)) for key, value in output.items())
        return {key: value for key, value in items if value is not None}
    if dataclasses.is_dataclass(output):
        return plain({f.name: getattr(output, f.name) for f in dataclasses.fields(output)})
    if isinstance(output, tuple | list):
        return tuple(item for item in map(plain, output) if item is not None)
    if isinstance(output, _NUMBERS):
        return output
    return None if pytree.tree_is_leaf(output) else plain(pytree.tree_leaves(output))


def graphs(program: ExportedProgram) -> Iterator[torch.fx.GraphModule]:
    """The main graph, and those of its regions and branches."""
    return (m for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule))


def nodes(program: ExportedProgram) -> Iterator[torch.fx.Node]:
    return (node for module in graphs(program) for node in module.graph.nodes)


def _inputs(program: ExportedProgram, example: Example) -> list[torch.fx.Node]:
    inputs = [node for node in program.graph.nodes if node.op == "placeholder"]
    return inputs[len(inputs) - len(example.leaves) :]


def capture(model: torch.nn.Module, example: Example) -> ExportedProgram:
    """In the mode that each of the model's parts is in."""
    args, kwargs = example.resized(lambda size: max(size, 2)).arguments()  # export fixes a 1
    with borrowed(model, lambda tensor: tensor), obstacles_removed():
        model.register_forward_hook(lambda _model, _inputs, output: plain(output))
        spell_out_keywords(model, kwargs)
        try:
            shapes = example.dynamic_shapes(model)
            program = torch.export.export(model, args, kwargs, dynamic_shapes=shapes)
        except Exception as error:
            reason = str(error).strip().partition("\n\n")[0]
            raise UnsupportedError(f"torch.export cannot take the model: {reason}") from error
    for node in list(nodes(program)):
        if node.target is torch.ops.aten.rand.default and not node.users:
            node.graph.erase_node(node)
    for node, leaf in zip(_inputs(program, example), example.leaves, strict=True):
        node.meta[EXAMPLE_SHAPE] = getattr(leaf, "shape", ())
    program.example_inputs = None  # they may be private, and large
    return program


def fixed_axes(program: ExportedProgram, example: Example) -> list[str]:
    """The axes that the example leaves open but the program does not."""
    return [
        f"axis {axis} of '{node.name}'"
        for node, shape in zip(_inputs(program, example), example.shapes, strict=True)
        for axis in (shape if isinstance(shape, dict) else ())
        if not torch.fx.experimental.symbolic_shapes.has_free_symbols(node.meta["val"].shape[axis])
    ]
