"""`penlight.export`: its arguments, and what it sets up and restores around the work."""

import contextlib
import itertools
import os
import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from penlight import _errors
from penlight._errors import ArgumentError, Error, FileError, as_path, wrong
from penlight.exporting.borrowing import on_cpu
from penlight.exporting.drafting import Draft
from penlight.exporting.examples import Example
from penlight.exporting.failures import SIZE_REMEDY
from penlight.exporting.generators import Generators
from penlight.exporting.methods import add_methods, examples_of, shapes_for
from penlight.exporting.prequantized import torchao_weights_stored
from penlight.exporting.quantization import quantized
from penlight.exporting.recomputation import without_recomputation
from penlight.exporting.version import require_recent_torch


def export(
    model: torch.nn.Module,
    example_inputs: object,
    path: _errors.Path,
    dynamic_shapes: Any = None,
    quantize: str | None = None,
    *,
    kwargs: Mapping[str, object] | None = None,
    check: bool = True,
    calibration: Iterable[object] | None = None,
    methods: Mapping[str, object] | None = None,
) -> None:
    """Saves the model as a .pt2 that trains as the model would now, and leaves the model as it is.

    Each part trains in the mode that it is in, so a BatchNorm in eval mode stays frozen. If the
    export fails, nothing is written. Weights from torchao's `quantize_` keep their integers and
    scales.

    Args:
        example_inputs: a tensor, a tuple of arguments, or a mapping of keyword arguments.
        dynamic_shapes: as for `torch.export.export`. By default the batch size is dynamic, where
            the model allows; `{}` fixes every size.
        quantize: "int8" or "int4" stores frozen linear, embedding and convolution weights so.
        kwargs: keyword arguments, beside a tuple of positional ones.
        check: compares the file's outputs, gradients and buffers with the model's.
        calibration: batches of real data, each in the form of `example_inputs`. The quantized
            weights are rounded so that their layers' outputs on these change least.
        methods: more of the model's methods, by name, each with its example inputs. They share the
            weights and buffers of forward, and `Module.execute` runs them in eval mode.
    """
    require_exportable(model)
    example = Example.of(example_inputs, kwargs)
    others = {} if methods is None else examples_of(model, methods)
    shapes = shapes_for(example, dynamic_shapes, is_forward=True) if others else dynamic_shapes
    with drafting(model, path, check, quantize, calibration) as (draft, remarks):
        written = draft.write(example, shapes)
        remarks += written.remarks
        if others:
            remarks += add_methods(draft, written.graphs, others, dynamic_shapes)


@contextlib.contextmanager
def drafting(
    model: torch.nn.Module,
    path: _errors.Path,
    check: bool,
    quantize: str | None,
    calibration: Iterable[object] | None,
) -> Iterator[tuple[Draft, list[str]]]:
    """Gives a draft, and a list for warnings. If the block ends well, the draft is the file."""
    destination = Path(os.fsdecode(as_path("path", path)))
    remarks: list[str] = []
    try:
        with (
            # Windows cannot delete a draft that a failed check still maps.
            tempfile.TemporaryDirectory(
                dir=destination.parent, prefix=".penlight", ignore_cleanup_errors=True
            ) as folder,
            torch.random.fork_rng(devices=[]),
            torch.inference_mode(False),
            torch.enable_grad(),
            Generators() as generators,
            without_recomputation() as checkpoint_remarks,
            on_cpu(model),
            torchao_weights_stored(model),
            quantized(model, quantize, calibration),
        ):
            draft = Draft(model, Path(folder, destination.name or "model.pt2"), check, generators)
            try:
                yield draft, remarks
            except Error as error:
                error.args = (_reworded(str(error), draft.path, destination),)
                raise
            draft.path.replace(destination)
    except OSError as error:
        raise FileError(f"cannot write {destination}: {error.strerror}") from error
    for remark in dict.fromkeys(remarks + checkpoint_remarks + _half_frozen_norms(model)):
        warnings.warn(_reworded(remark, draft.path, destination), stacklevel=4)


def _reworded(message: str, draft: Path, destination: Path) -> str:
    """The runtime's messages name the draft, and some end by suggesting what has just been done."""
    message = re.sub(r"\. [^.]*\bpenlight\.export\b[^.]*", "", message)
    if "depends on data" in message:
        message += f". {SIZE_REMEDY}"
    return message.replace(str(draft), str(destination))


def require_exportable(model: object) -> None:
    require_recent_torch()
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
