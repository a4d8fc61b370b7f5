"""Exports a PyTorch model for the runtime. Only this package needs torch."""

from penlight.exporting.exporter import export
from penlight.exporting.quantization import round_frozen_weights

__all__ = ["export", "round_frozen_weights"]
