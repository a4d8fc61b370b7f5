"""Trains and runs PyTorch models without PyTorch."""

import importlib
from typing import TYPE_CHECKING

from penlight import _native, _optimizers
from penlight._arrays import LiveTensor
from penlight._errors import (
    ArgumentError,
    CancelledError,
    Error,
    FileError,
    NotFiniteError,
    OutOfMemoryError,
    StateError,
    UnsupportedError,
)
from penlight._language import LanguageModel, TextStream
from penlight._module import Memory, Module, TensorInfo
from penlight._optimizers import *  # noqa: F403
from penlight._schedules import CosineAnnealingLR, LinearLR, LRScheduler, ReduceLROnPlateau, StepLR
from penlight._tokenizer import Tokenizer
from penlight._training import TrainingModule

__version__ = _native.version()

# The exporters and `augment` are left out so that `from penlight import *` works without torch.
__all__ = [
    "ArgumentError",
    "CancelledError",
    "CosineAnnealingLR",
    "Error",
    "FileError",
    "LRScheduler",
    "LanguageModel",
    "LinearLR",
    "LiveTensor",
    "Memory",
    "Module",
    "NotFiniteError",
    "OutOfMemoryError",
    "ReduceLROnPlateau",
    "StateError",
    "StepLR",
    "TensorInfo",
    "TextStream",
    "Tokenizer",
    "TrainingModule",
    "UnsupportedError",
]
__all__ += _optimizers.__all__

if TYPE_CHECKING:
    from penlight import augment as augment
    from penlight.exporting import export as export
    from penlight.exporting.language.exporter import export_language_model as export_language_model
else:
    _EXPORTERS = {
        "export": "penlight.exporting",
        "export_language_model": "penlight.exporting.language.exporter",
    }
    _REMEDIES = {
        "torch": "PyTorch: pip install 'penlight[export]'",
        "transformers": "transformers: pip install 'penlight[language]'",
    }

    def __getattr__(name: str) -> object:
        if name == "augment":
            return importlib.import_module("penlight.augment")
        if name not in _EXPORTERS:
            raise AttributeError(f"module 'penlight' has no attribute {name!r}")
        try:
            return getattr(importlib.import_module(_EXPORTERS[name]), name)
        except ModuleNotFoundError as error:
            remedy = _REMEDIES.get((error.name or "").partition(".")[0])
            if remedy is None:
                raise

        def refuse(*_arguments: object, **_options: object) -> None:
            raise Error(f"penlight.{name} needs {remedy}")

        return refuse
