"""The steps of an export."""

import itertools
import os
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from penlight import _errors
from penlight._errors import ArgumentError, Error, FileError, UnsupportedError, as_path, wrong
from penlight._module import Module
from penlight.exporting import archive, modes
from penlight.exporting.borrowing import borrowed, evaluating
from penlight.exporting.capture import capture, fixed_axes
from penlight.exporting.checking import Reference, precision
from penlight.exporting.custom_gradients import custom_gradients
from penlight.exporting.decomposition import decompose
from penlight.exporting.examples import Example
from penlight.exporting.quantization import quantized


def export(
    model: torch.nn.Module,
    example_inputs: object,
    path: _errors.Path,
    dynamic_shapes: Any = None,
    quantize: str | None = None,
    *,
    kwargs: Mapping[str, object] | None = None,
    check: bool = True,
) -> None:
    """Saves the model as a .pt2 that trains as the model would now, and leaves the model as it is.

    Each part trains in the mode that it is in, so a BatchNorm in eval mode stays frozen. If the
    export fails, nothing is written.

    Args:
        example_inputs: a tensor, a tuple of arguments, or a mapping of keyword arguments.
        dynamic_shapes: as for `torch.export.export`. By default the batch size is dynamic, where
            the model allows; `{}` fixes every size.
        quantize: "int8" or "int4" stores frozen linear, embedding and convolution weights so.
        kwargs: keyword arguments, beside a tuple of positional ones.
        check: compares the file's outputs, gradients and buffers with the model's.
    """
    _require_exportable(model)
    destination = Path(os.fsdecode(as_path("path", path)))
    example = Example.of(example_inputs, kwargs)
    try:
        with (
            tempfile.TemporaryDirectory(dir=destination.parent, prefix=".penlight") as folder,
            torch.random.fork_rng(devices=[]),
            torch.inference_mode(False),
            torch.enable_grad(),
            borrowed(model, torch.Tensor.cpu),
            quantized(model, quantize),
        ):
            draft = Path(folder, destination.name or "model.pt2")
            try:
                remarks = _write_with_shapes(model, example, dynamic_shapes, draft, check)
            except Error as error:
                message = str(error).replace(str(draft), str(destination))
                error.args = (message.partition(". penlight.export ")[0],)  # that remedy is spent
                raise
            draft.replace(destination)
    except OSError as error:
        raise FileError(f"cannot write {destination}: {error.strerror}") from error
    for remark in remarks + _half_frozen_norms(model):
        warnings.warn(remark, stacklevel=2)


def _require_exportable(model: object) -> None:
    if not isinstance(model, torch.nn.Module):
        raise wrong("model", "a torch.nn.Module", model)
    for name, tensor in itertools.chain(model.named_parameters(), model.named_buffers()):
        if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise ArgumentError(f"'{name}' has no values yet; load or run the model first")


def _half_frozen_norms(model: torch.nn.Module) -> list[str]:
    names = [
        name
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm)
        and module.training
        and module.track_running_stats
        and module.affine
        and not any(parameter.requires_grad for parameter in module.parameters())
    ]
    return [
        f"the BatchNorm '{name}' has frozen parameters but is in training mode, so its statistics "
        "will change, as in PyTorch; call eval() on the frozen layers to prevent that"
        for name in names[:1]
    ]


def _failure(model: torch.nn.Module, example: Example) -> Exception | None:
    """What the model itself raises for the example."""
    try:
        Reference(model, example, 0).run()
    except Exception as error:
        return error
    return None


def _write_with_shapes(
    model: torch.nn.Module, example: Example, dynamic_shapes: object, path: Path, check: bool
) -> list[str]:
    """Chooses the dynamic axes, writes the file, and gives what the user should know of it."""
    if dynamic_shapes is not None:
        try:
            example = example.with_shapes(model, dynamic_shapes)
        except Exception as error:
            raise ArgumentError(f"dynamic_shapes does not fit the inputs: {error}") from error
        return _write(model, example, path, check)

    obstacle: object = None
    for batched in example.batchings():
        if failure := _failure(model, batched.resized(lambda size: size + 1)):
            obstacle = obstacle or f"the model fails on another: {failure}"
            continue
        try:
            return _write(model, batched, path, check, guessed=True)
        except Error as error:
            obstacle = error
            break
    remarks = [] if obstacle is None else [f"the batch size is fixed, because {obstacle}"]
    return remarks + _write(model, example, path, check)


def _program(model: torch.nn.Module, example: Example) -> ExportedProgram:
    program = capture(model, example)
    decompose(program)
    return program


def _write(
    model: torch.nn.Module, example: Example, path: Path, check: bool, guessed: bool = False
) -> list[str]:
    """With `guessed`, fails unless the example's dynamic axes do serve other sizes."""
    if failure := _failure(model, example):
        example = example.resized(lambda size: max(size, 2))  # BatchNorm cannot train on one row
        if _failure(model, example):
            raise ArgumentError(f"the model fails on the example inputs: {failure}") from failure
    training = _program(model, example)
    if guessed:
        _require_dynamic(training, example)

    remarks = [
        f"export drops the backward of the autograd.Function {name}; Penlight differentiates its "
        "forward instead. If the two differ, write the gradient with detach"
        for name in custom_gradients(model, example)
    ]
    try:
        evaluation = _save_both_modes(model, example, training, path)
    except UnsupportedError as error:
        evaluation = None
        remarks.append(f"this file trains, but `forward` is an error: in eval mode, {error}")
        archive.save(path, training, modes.refusal(example, "eval mode could not be exported"))
        Module.load(path).close()  # raises if training is at fault too
    if guessed and evaluation is not None:
        _require_dynamic(evaluation, example)
    if check:
        reference = Reference(model, example, precision(training))
        _check(reference, path, training, evaluation, guessed)
    return remarks


def _require_dynamic(program: ExportedProgram, example: Example) -> None:
    if fixed := fixed_axes(program, example):
        raise UnsupportedError(f"the model's code fixes {fixed[0]}")


def _save_both_modes(
    model: torch.nn.Module, example: Example, training: ExportedProgram, path: Path
) -> ExportedProgram | None:
    """Gives the eval graph, which the file holds only if the runtime cannot derive it."""
    if isinstance(model, torch.fx.GraphModule) and "eval" in vars(model):
        # Export made this module and baked its flags in, so only the runtime can switch them.
        archive.save(path, training)
        Module.load(path).close()
        return training if modes.flags_suffice(training, training) else None
    evaluation = training
    if any(module.training for module in model.modules()):
        with evaluating(model):
            evaluation = _program(model, example)
    archive.save(path, training, None if modes.flags_suffice(training, evaluation) else evaluation)
    with Module.load(path) as module:
        module.prepare_forward(*example.runtime_inputs())
    return evaluation


def _check(
    reference: Reference,
    path: Path,
    training: ExportedProgram,
    evaluation: ExportedProgram | None,
    other_sizes: bool,
) -> None:
    model, example = reference.model, reference.example
    reference.check_training(path, modes.is_random(training))
    if evaluation is None:
        return
    with evaluating(model):
        random = modes.is_random(evaluation)
        reference.check_forward(path, random)
        if modes.is_random(training) and not random:
            # Our random numbers are not PyTorch's, so gradients are compared without them.
            calm = path.with_name(f"eval-{path.name}")
            archive.save(calm, evaluation)
            reference.check_training(calm, random=False)
        for other in (example.resized(lambda _: 1), example.resized(lambda size: size + 1)):
            if other_sizes and not _failure(model, other):
                Reference(model, other, reference.precision).check_forward(path, random)
