"""How far a file's training step is from eager PyTorch's."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import penlight
import torch
from torch.nn import functional
from torch.utils import _pytree

TOLERANCE = 1e-4
LOSSES = {"cross_entropy": functional.cross_entropy, "mse": functional.mse_loss}


def save_plainly(case, path):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The tensor attributes")
        program = torch.export.export(
            case.model, (), case.inputs, dynamic_shapes=case.dynamic_shapes()
        )
    torch.export.save(program, path)


def for_plain_export(case):
    """Within torch.export's own limits: it fixes an LSTM's length, and refuses LayerDrop."""
    for part in case.model.modules():
        if hasattr(part, "layerdrop"):
            part.training = False
    is_recurrent = any(isinstance(part, torch.nn.RNNBase) for part in case.model.modules())
    return replace(case, sequences=()) if is_recurrent else case


def save_with_penlight(case, path):
    penlight.export(
        case.model, case.inputs, path, case.dynamic_shapes() if case.sequences else None
    )


def first_output(case, inputs):
    return _pytree.tree_leaves(case.model(**inputs))[0]


def eager_step(case, noise=0.0):
    """The loss, gradients and updated buffers, by name. The model stays as it was."""
    model = case.model
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    inputs = {
        name: x * (1 + noise * torch.randn_like(x)) if noise and x.is_floating_point() else x
        for name, x in case.inputs.items()
    }
    loss = first_output(case, inputs)
    loss = LOSSES[case.loss](loss, case.target) if case.loss else loss
    model.zero_grad()
    loss.backward()
    results = {
        "loss": {"loss": loss.detach()},
        "gradients": {k: p.grad for k, p in model.named_parameters() if p.grad is not None},
        "buffers": {k: x.clone() for k, x in model.state_dict().items() if k in buffers},
    }
    model.zero_grad()
    for name, buffer in model.named_buffers():
        buffer.copy_(buffers[name])
    return results


def penlight_step(case, path):
    with penlight.TrainingModule.load(path, loss=case.loss, threads=1) as module:
        loss = module.forward_backward(*case.tensors())[0]
        gradients = {name: gradient.numpy() for name, gradient in module.named_gradients().items()}
        return {"loss": {"loss": loss}, "gradients": gradients, "buffers": module.state_dict()}


def worst_error(found, expected):
    """The largest relative L2 error of any tensor, and that tensor's name.

    A tensor that is zero but for rounding, such as the gradient of a bias before a norm, has no
    size to be relative to. So none counts as smaller than a hundredth of the largest of its kind.
    """
    norms = {name: float(x.double().norm()) for name, x in expected.items()}
    floor = max((norms[k] for k, x in expected.items() if x.is_floating_point()), default=0) / 100
    worst = (0.0, "")
    for name, x in expected.items():
        difference = (torch.as_tensor(found[name]).double() - x).nan_to_num(torch.inf).norm()
        worst = max(worst, (float(difference) / max(norms[name], floor, 1e-30), name))
    return worst


def step_errors(found, expected):
    unexpected = found["gradients"].keys() - expected["gradients"].keys()
    assert not any(found["gradients"][name].any() for name in unexpected), unexpected
    return {kind: worst_error(found[kind], expected[kind]) for kind in expected}


def forward_error(case, path):
    flags = {part: part.training for part in case.model.modules()}
    case.model.eval()
    expected = first_output(case, case.inputs).detach()
    for part, flag in flags.items():
        part.training = flag
    inputs = case.tensors()[: -1 if case.loss else None]
    found = penlight.Module.load(path, threads=1).forward(*inputs)[0]
    return worst_error({"output": found}, {"output": expected})


def sensitivity(case, expected, kind, enough):
    """How far PyTorch's own results move under relative input noise of 1e-6.

    They jump when a ReLU tips over, which not every draw brings about.
    """
    assert worst_error(eager_step(case)[kind], expected[kind])[0] < TOLERANCE, "it is random"
    moved = 0.0
    for _ in range(8):
        moved = max(moved, worst_error(eager_step(case, 1e-6)[kind], expected[kind])[0])
        if moved >= enough:
            break
    return moved


class Measure(NamedTuple):
    error: float
    tensor: str
    sensitivity: float = 0.0  # measured only where the error is over the tolerance

    def agrees(self):
        return self.error < max(TOLERANCE, 2 * self.sensitivity)


def measure(case, path):
    """By kind: the loss, gradients, buffers, and the output in eval mode."""
    expected = eager_step(case)
    measures = {}
    for kind, (error, name) in step_errors(penlight_step(case, path), expected).items():
        moved = sensitivity(case, expected, kind, error) if error >= TOLERANCE else 0.0
        measures[kind] = Measure(error, name, moved)
    return measures | {"eval": Measure(*forward_error(case, path))}


def measure_route(case, route, path):
    """Exports at another batch size and length than the case's."""
    if route == "torch":
        case = for_plain_export(case)
    (save_plainly if route == "torch" else save_with_penlight)(case.cut(2, 5), path)
    return measure(case, path)
