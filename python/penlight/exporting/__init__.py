"""Exports a PyTorch model for the runtime. Only this package needs torch."""

from penlight.exporting.exporter import export

__all__ = ["export"]
