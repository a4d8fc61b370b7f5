"""A model with one batch."""

from dataclasses import dataclass, replace

import torch


@dataclass
class Case:
    model: torch.nn.Module
    inputs: dict
    loss: str | None = None  # None: the model's first output is its loss
    target: torch.Tensor | None = None
    sequences: tuple = ()  # the inputs whose second axis has any length
    fixed_batch: bool = False  # whether PyTorch can export it only for one batch size

    def tensors(self):
        found = [x for x in self.inputs.values() if torch.is_tensor(x)]
        return found if self.loss is None else [*found, self.target]

    def batched(self):
        """The inputs whose first axis is the batch."""
        size = len(self.tensors()[0])
        return [k for k, x in self.inputs.items() if torch.is_tensor(x) and len(x) == size]

    def dynamic_shapes(self):
        shapes = dict.fromkeys(self.inputs)
        for name in self.batched():
            axes = (0, 1) if name in self.sequences else (0,)
            shapes[name] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        return shapes

    def cut(self, batch, length=None):
        """The first samples, and the first part of each sequence."""
        if self.fixed_batch:
            return self
        inputs = dict(self.inputs)
        for name in self.batched():
            x = inputs[name][:batch]
            inputs[name] = (x[:, :length] if name in self.sequences else x).contiguous()
        return replace(self, inputs=inputs, target=self.loss and self.target[:batch])
