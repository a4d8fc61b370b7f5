"""The Python package, against PyTorch."""
