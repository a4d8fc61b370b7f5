"""Exports a function, and saves what eager PyTorch computes for it."""

import copy

import numpy as np
import torch
from torch.utils import _pytree


def with_tensors(inputs):
    """Replaces each shape with seeded normal numbers that require a gradient."""
    generator = torch.Generator().manual_seed(0)
    return [
        torch.randn(item, generator=generator, requires_grad=True)
        if isinstance(item, tuple)
        else item
        for item in inputs
    ]


class Probe(torch.nn.Module):
    """Returns a loss, which is a random weighting of the function's outputs, then those outputs.

    Tensors that require a gradient become parameters. The others, and the weights, are inputs, so
    that none is folded as a constant.
    """

    def __init__(self, function, tensors):
        super().__init__()
        self.function = (
            copy.deepcopy(function) if isinstance(function, torch.nn.Module) else function
        )
        self.anchor = torch.nn.Parameter(torch.zeros(()))  # gives every probe something to train
        self.learned = [tensor.requires_grad for tensor in tensors]
        self.operands = torch.nn.ParameterList(dense(t) for t in tensors if t.requires_grad)
        self.weighted = []

    def outputs(self, inputs):
        learned, given = iter(self.operands), iter(inputs)
        results = self.function(
            *[next(learned if is_learned else given) for is_learned in self.learned]
        )
        return [result for result in _pytree.tree_leaves(results) if result is not None]

    def forward(self, inputs, weights):
        outputs = self.outputs(inputs)
        loss = self.anchor
        for position, weight in zip(self.weighted, weights, strict=True):
            loss = loss + (as_pairs(outputs[position]) * weight).sum()
        return loss, *outputs


def as_pairs(tensor):
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def dense(tensor):
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def to_array(value):
    tensor = torch.as_tensor(value).detach().resolve_conj().resolve_neg()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.to(torch.complex64))
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy().copy()


def is_random(program, inputs):
    """Whether the exported program's outputs change with the seed."""
    tags = (tag for node in program.graph.nodes for tag in getattr(node.target, "tags", ()))
    if torch.Tag.nondeterministic_seeded not in tags:
        return False
    module = program.module()
    runs = []
    for seed in range(8):
        torch.manual_seed(seed)
        runs.append([to_array(x).tobytes() for x in module(*copy.deepcopy(inputs))[1:]])
    return any(run != runs[0] for run in runs)


def record(function, tensors, folder, in_double=False):
    """Writes model.pt2 and expected.npz. `in_double` is for where PyTorch's float32 is inexact."""
    probe = Probe(function, tensors)
    inputs = [dense(tensor) for tensor in tensors if not tensor.requires_grad]
    eager = copy.deepcopy(probe).double() if in_double else copy.deepcopy(probe)
    outputs = eager.outputs(copy.deepcopy(inputs))

    probe.weighted = [
        position
        for position, output in enumerate(outputs)
        if torch.is_tensor(output) and output.requires_grad
    ]
    generator = torch.Generator().manual_seed(1)
    weighted = [as_pairs(outputs[i]) for i in probe.weighted]
    weights = [torch.randn(output.shape, generator=generator) for output in weighted]
    terms = [(output * weight).sum() for output, weight in zip(weighted, weights, strict=True)]
    sum(terms, eager.anchor).backward()

    program = torch.export.export(probe, (copy.deepcopy(inputs), weights))
    torch.export.save(program, folder / "model.pt2")
    state = eager.state_dict()
    groups = {
        "input": dict(enumerate(inputs + weights)),
        "output": dict(enumerate(outputs)),
        "gradient": {name: p.grad for name, p in eager.named_parameters() if p.grad is not None},
        "buffer": {name: value for name, value in eager.named_buffers() if name in state},
    }
    arrays = {
        f"{group}/{name}": value.numpy() if group == "input" else to_array(value)
        for group, values in groups.items()
        for name, value in values.items()
    }
    np.savez(folder / "expected.npz", random=is_random(program, (inputs, weights)), **arrays)
