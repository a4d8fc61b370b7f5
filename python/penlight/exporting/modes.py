"""Whether the runtime can derive eval mode from the training graph, by switching flags off."""

from typing import Any

import torch
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.fx import Node

from penlight.exporting.capture import nodes
from penlight.exporting.examples import Example

_DROPOUT_FLAGS = {"train": False, "training": False, "dropout_p": 0.0}
_NORM_FLAGS = {"training": False, "use_input_stats": False}


def _arguments(node: Node) -> dict[str, Any]:
    if not isinstance(node.target, OpOverload):
        return {str(i): argument for i, argument in enumerate(node.args)} | dict(node.kwargs)
    parameters = node.target._schema.arguments
    defaults = {parameter.name: parameter.default_value for parameter in parameters}
    return defaults | dict(zip(defaults, node.args, strict=False)) | dict(node.kwargs)


def _may_draw(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _draws(node: Node) -> bool:
    arguments = _arguments(node)
    switches = [arguments[name] for name in _DROPOUT_FLAGS if name in arguments]
    if "train" in arguments:
        switches.append(arguments.get("p", arguments.get("dropout")))
    return _may_draw(node) and all(switch != 0 for switch in switches)


def is_random(program: ExportedProgram) -> bool:
    return any(map(_draws, nodes(program)))


def _counts_batches(node: Node) -> bool:
    return node.target is torch.ops.aten.add_.Tensor and str(node.args[0]).endswith(
        "num_batches_tracked"
    )


def _listing(program: ExportedProgram, switch_off: bool) -> list[object]:
    """The calls, in a form that compares."""
    positions: dict[Node, int | None] = {}
    calls: list[object] = []
    for node in nodes(program):
        if switch_off and _counts_batches(node):
            positions[node] = None
            continue
        arguments = _arguments(node)
        has_statistics = arguments.get("running_mean") is not None
        if switch_off and (has_statistics or _may_draw(node)):
            flags = _NORM_FLAGS if has_statistics else _DROPOUT_FLAGS
            arguments |= {name: off for name, off in flags.items() if name in arguments}
        positions[node] = len(calls)
        calls.append((node.target, torch.fx.map_arg(arguments, lambda x: [positions[x]])))
    return calls


def _same_constants(first: ExportedProgram, second: ExportedProgram) -> bool:
    return first.constants.keys() == second.constants.keys() and all(
        isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor) and torch.equal(a, b)
        for a, b in ((first.constants[name], second.constants[name]) for name in first.constants)
    )


def flags_suffice(training: ExportedProgram, evaluation: ExportedProgram) -> bool:
    return (
        not is_random(evaluation)
        and _listing(training, switch_off=True) == _listing(evaluation, switch_off=False)
        and _same_constants(training, evaluation)
    )


def refusal(example: Example, message: str) -> ExportedProgram:
    """An eval graph that fails with the message, where there is no right one."""

    class Refusal(torch.nn.Module):
        def forward(self, *_inputs: torch.Tensor) -> torch.Tensor:
            never = torch.zeros((), dtype=torch.bool)
            torch.ops.aten._assert_async.msg(never, message)
            return never

    return torch.export.export(Refusal(), tuple(torch.zeros(()) for _ in example.runtime_inputs()))
