"""What torchao does to a layer's input before the product."""

from dataclasses import dataclass

import torch
from torch import nn

_FLOAT32 = torch.finfo(torch.float32)


@dataclass(frozen=True)
class Levels:
    """The integers that an input is rounded to, and how their scale is chosen."""

    lowest: int = -128
    highest: int = 127
    is_symmetric: bool = False
    is_per_token: bool = True
    smallest_scale: float = _FLOAT32.smallest_normal

    def grid_for(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | int]:
        """The scale and the zero point with which the levels span x and 0."""
        axes = [-1] if self.is_per_token else list(range(x.dim()))
        steps = self.highest - self.lowest
        if self.is_symmetric:
            return (x.abs().amax(axes, True) / (steps / 2)).clamp(min=self.smallest_scale), 0
        low, high = x.amin(axes, True).clamp(max=0), x.amax(axes, True).clamp(min=0)
        scale = ((high - low) / steps).clamp(min=self.smallest_scale)
        return scale, (self.lowest - (low / scale).round()).clamp(self.lowest, self.highest)


class InputRounding(nn.Module):
    """Multiplies by `smoothing`, as AWQ and SmoothQuant do, then rounds to `levels`.

    Either may be absent. A static configuration gives `scale` and `zero_point`; otherwise each
    input has its own. The gradient passes straight through the rounding.
    """

    smoothing: torch.Tensor | None
    scale: torch.Tensor | None
    zero_point: torch.Tensor | None

    def __init__(
        self,
        levels: Levels | None = None,
        smoothing: torch.Tensor | None = None,
        scale: torch.Tensor | None = None,
        zero_point: torch.Tensor | None = None,
    ) -> None:
        super().__init__()
        self.levels = levels
        for name, x in {"smoothing": smoothing, "scale": scale, "zero_point": zero_point}.items():
            self.register_buffer(name, x if x is None else x.float().cpu(), persistent=False)

    @property
    def changes_input(self) -> bool:
        return self.levels is not None or self.smoothing is not None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.smoothing is not None:
            x = x * self.smoothing
        if self.levels is None:
            return x
        values = x.detach()
        if self.scale is None:
            scale, zero = self.levels.grid_for(values)
        else:
            scale, zero = self.scale, 0 if self.zero_point is None else self.zero_point
        # As in torchao, a product with the reciprocal. A quotient would break ties otherwise.
        integers = (values * scale.reciprocal()).round() + zero
        rounded = (integers.clamp(self.levels.lowest, self.levels.highest) - zero) * scale
        return rounded + (x - values)
