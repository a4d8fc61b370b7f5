"""Weights that torchao's `quantize_` has rounded, stored with the same integers and scales.

`formats` reads torchao's tensors, without importing torchao. `storage` lays each out in our codes,
`activations` rounds a layer's input where torchao would, and `substitution` puts both in the model.
"""

from penlight.exporting.prequantized.substitution import torchao_weights_stored

__all__ = ["torchao_weights_stored"]
