"""Random changes to training data, as modules that a model holds and exports. Needs torch.

The first axis of an input is the batch. Each sample gets its own draw at each call, on the device
too. In eval mode, every module gives its input back.
"""

import math

import torch
from torch import nn

from penlight._errors import ArgumentError, wrong

__all__ = ["ColorJitter", "FrequencyMask", "GaussianNoise", "RandomCrop", "RandomFlip", "TimeMask"]

# The shares of red, green and blue in brightness, by ITU-R BT.601.
_LUMA = (0.299, 0.587, 0.114)


class _Augmentation(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self._augment(x) if self.training else x

    def _augment(self, x: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def _axis_of_samples(self, x: torch.Tensor, axis: int) -> int:
        """The axis as counted from the front."""
        if not 0 < abs(axis) < x.dim():
            raise ArgumentError(
                f"{type(self).__name__} changes axis {axis} of each sample, but its input has "
                f"shape {list(x.shape)}; give it a batch, with the samples along the first axis"
            )
        return axis % x.dim()

    def _require_floats(self, x: torch.Tensor) -> None:
        if not x.is_floating_point():
            raise ArgumentError(
                f"{type(self).__name__} needs floats, but its input is {x.dtype}; convert it "
                "first, as with `images / 255`"
            )


class RandomFlip(_Augmentation):
    """Reverses an axis with probability `p`. The default mirrors images [batch, ..., H, W]."""

    def __init__(self, p: float = 0.5, *, axis: int = -1) -> None:
        super().__init__()
        self.p, self.axis = _amount("p", p, most=1), axis

    def _augment(self, x: torch.Tensor) -> torch.Tensor:
        return torch.where(_uniform(x) < self.p, x.flip(self._axis_of_samples(x, self.axis)), x)


class RandomCrop(_Augmentation):
    """Pads both ends of the last axes with `fill`, and cuts out a window of the input's size.

    A number pads the height and the width of images. A tuple has a number for each of the last
    axes, so `padding=(1600,)` shifts waveforms by up to 1,600 samples either way.
    """

    def __init__(self, *, padding: int | tuple[int, ...], fill: float = 0) -> None:
        super().__init__()
        widths = padding if isinstance(padding, tuple | list) else (padding, padding)
        self.padding, self.fill = tuple(_count("padding", width) for width in widths), fill

    def _augment(self, x: torch.Tensor) -> torch.Tensor:
        for axis, padding in enumerate(self.padding, -len(self.padding)):
            x = self._shifted(x, self._axis_of_samples(x, axis), padding)
        return x

    def _shifted(self, x: torch.Tensor, axis: int, padding: int) -> torch.Tensor:
        """y[i] = x[i + shift], for a shift from -padding to padding."""
        sources = _positions(x, axis) + _whole_up_to(2 * padding, x) - padding
        inside = sources.clamp(0, x.shape[axis] - 1)
        return x.gather(axis, inside.expand_as(x)).masked_fill(sources != inside, self.fill)


class ColorJitter(_Augmentation):
    """For RGB or grey images [batch, ..., channels, H, W], with values from 0 to 1.

    Scales the brightness, the contrast and the saturation, each by a factor within its amount of
    1. Then turns the hue by up to `hue` of a full turn either way. The order is always that one.
    """

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        super().__init__()
        self.brightness = _amount("brightness", brightness, most=1)
        self.contrast = _amount("contrast", contrast, most=1)
        self.saturation = _amount("saturation", saturation, most=1)
        self.hue = _amount("hue", hue, most=0.5)

    def _augment(self, x: torch.Tensor) -> torch.Tensor:
        self._require_floats(x)
        channels = x.shape[self._axis_of_samples(x, -3)]
        if channels not in (1, 3):
            raise ArgumentError(
                f"ColorJitter needs 1 or 3 channels before the height and the width, but its input "
                f"has shape {list(x.shape)}; move the channels there with `movedim`"
            )
        if self.brightness:
            x = _scaled_about(0, x, self.brightness)
        if self.contrast:
            x = _scaled_about(_grey(x).mean((-2, -1), keepdim=True), x, self.contrast)
        if self.saturation and channels == 3:
            x = _scaled_about(_grey(x), x, self.saturation)
        if self.hue and channels == 3:
            x = _with_hue_turned(x, _within(self.hue, x))
        return x


class GaussianNoise(_Augmentation):
    """Adds normal noise to each element, with the standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.1) -> None:
        super().__init__()
        self.sigma = _amount("sigma", sigma)

    def _augment(self, x: torch.Tensor) -> torch.Tensor:
        self._require_floats(x)
        return x + self.sigma * torch.randn_like(x)


class _Mask(_Augmentation):
    def __init__(self, max_width: int, count: int, axis: int, fill: float) -> None:
        super().__init__()
        self.max_width, self.count = _count("max_width", max_width), _count("count", count)
        self.axis, self.fill = axis, fill

    def _augment(self, x: torch.Tensor) -> torch.Tensor:
        axis = self._axis_of_samples(x, self.axis)
        size, positions = x.shape[axis], _positions(x, axis)
        for _ in range(self.count):
            width = _whole_up_to(self.max_width, x).clamp(max=size)
            start = _whole_up_to(size - width, x)
            x = x.masked_fill((positions >= start) & (positions < start + width), self.fill)
        return x


class TimeMask(_Mask):
    """Sets `count` spans of a spectrogram [batch, ..., frequency, time] to `fill`: SpecAugment.

    A span has 0 to `max_width` frames, and lies anywhere that it fits. Spans may overlap.
    """

    def __init__(self, max_width: int, count: int = 1, *, axis: int = -1, fill: float = 0) -> None:
        super().__init__(max_width, count, axis, fill)


class FrequencyMask(_Mask):
    """As `TimeMask`, for bands of frequencies."""

    def __init__(self, max_width: int, count: int = 1, *, axis: int = -2, fill: float = 0) -> None:
        super().__init__(max_width, count, axis, fill)


def _amount(name: str, value: float, most: float = math.inf) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= most:
        limits = "of at least 0" if most == math.inf else f"from 0 to {most}"
        raise wrong(name, f"a number {limits}", value)
    return value


def _count(name: str, value: int) -> int:
    if not isinstance(value, int) or value < 0:
        raise wrong(name, "a whole number of at least 0", value)
    return value


def _uniform(x: torch.Tensor) -> torch.Tensor:
    """[batch, 1, ..., 1] in [0, 1)"""
    return torch.rand(x.shape[0], *[1] * (x.dim() - 1), device=x.device)


def _within(reach: float, x: torch.Tensor) -> torch.Tensor:
    """[batch, 1, ..., 1] in [-reach, reach)"""
    return (reach * (2 * _uniform(x) - 1)).to(x.dtype)


def _whole_up_to(most: int | torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """[batch, 1, ..., 1] in {0, ..., most}"""
    return (_uniform(x) * (most + 1)).long()


def _positions(x: torch.Tensor, axis: int) -> torch.Tensor:
    """0, 1, 2, ... along the axis, in a shape that broadcasts with x."""
    return torch.arange(x.shape[axis], device=x.device).view(-1, *[1] * (x.dim() - 1 - axis))


def _grey(images: torch.Tensor) -> torch.Tensor:
    if images.shape[-3] == 1:
        return images
    red, green, blue = images.chunk(3, -3)
    return _LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue


def _scaled_about(centre: torch.Tensor | int, images: torch.Tensor, amount: float) -> torch.Tensor:
    return (images + _within(amount, images) * (images - centre)).clamp(0, 1)


def _with_hue_turned(images: torch.Tensor, turns: torch.Tensor) -> torch.Tensor:
    """In HSV. The hue is in sixths of a turn: 0 is red, 2 green and 4 blue."""
    red, green, blue = images.chunk(3, -3)
    value = images.amax(-3, keepdim=True)
    chroma = value - images.amin(-3, keepdim=True)
    unless_red = torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = torch.where(value == red, green - blue, unless_red) / chroma.where(chroma > 0, 1)
    # A channel is full within 1 of its own hue, and falls by the chroma over the next sixth.
    distances = ((hue + 6 * turns - 2 * _positions(images, images.dim() - 3) + 3) % 6 - 3).abs()
    return value - chroma * (distances - 1).clamp(0, 1)
