"""Runs the float32 samples of PyTorch's OpInfo database through export, forward and backward."""
