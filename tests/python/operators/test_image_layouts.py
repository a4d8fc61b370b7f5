"""Stacks of layers whose images take another order in memory, or whose steps change places."""

import torch
from comparison import assert_matches_torch, rows
from torch import nn

torch.manual_seed(0)  # for the layers' first weights


def narrow(*between):
    return nn.Sequential(nn.Conv2d(2, 3, 5), *between, nn.Conv2d(3, 2, 3, padding=1), nn.Flatten())


class AlsoUnpooled(nn.Conv2d):
    def forward(self, x):
        y = super().forward(x).relu()
        return y, torch.max_pool2d(y, 2)


class WithPlaces(nn.Conv2d):
    def forward(self, x):
        return nn.functional.max_pool2d(super().forward(x).relu(), 2, return_indices=True)


class RowBias(nn.Conv2d):
    def forward(self, x, bias):
        return torch.max_pool2d(super().forward(x) + bias, 2)


def normed(channels, *after):
    return nn.Sequential(nn.Conv2d(3, channels, 1), nn.BatchNorm2d(channels), nn.ReLU(), *after)


def biased(channels):
    """Before a norm, a bias has no gradient but for rounding errors."""
    layer = nn.Conv1d(1, channels, 9)
    layer.bias.requires_grad_(False)
    return layer


@rows(
    {
        "narrow, max pooling": (narrow(nn.ReLU(), nn.MaxPool2d(3, 2, 1)), (32, 2, 13, 12)),
        "narrow, ragged batch": (narrow(nn.MaxPool2d(2), nn.Tanh()), (45, 2, 10, 11)),
        "narrow, average pooling": (narrow(nn.AvgPool2d(2), nn.GELU()), (16, 2, 12, 12)),
        "narrow, batch norm": (narrow(nn.BatchNorm2d(3), nn.ReLU()), (32, 2, 8, 9)),
        "narrow, transposed": (nn.ConvTranspose2d(2, 6, 5, 2), (32, 2, 6, 7)),
        "narrow groups": (nn.Conv2d(12, 6, 5, groups=3), (16, 12, 7, 7)),
        "narrow signal": (nn.Sequential(nn.Conv1d(3, 2, 31), nn.MaxPool1d(4)), (16, 3, 200)),
        "clamp before pooling": (
            nn.Sequential(nn.Conv1d(3, 8, 3), nn.Hardtanh(-0.2, 0.3), nn.MaxPool1d(3, 2)),
            (2, 3, 20),
        ),
        "clamp that is used twice": (AlsoUnpooled(3, 4, 3), (2, 3, 8, 8)),
        "pooling with its places": (WithPlaces(3, 4, 3), (2, 3, 8, 8)),
        "a bias along the rows": (RowBias(3, 6, 3), (2, 3, 8, 8), (6,)),
        "two groups shuffled": (
            normed(58, nn.ChannelShuffle(2), nn.Conv2d(58, 4, 1)),
            (2, 3, 5, 6),
        ),
        "three groups shuffled": (normed(9, nn.ChannelShuffle(3)), (2, 3, 5, 6)),
        "pixels shuffled": (normed(32, nn.PixelShuffle(2), nn.Conv2d(8, 4, 3)), (2, 3, 5, 6)),
        "stripes of a signal": (
            nn.Sequential(biased(32), nn.BatchNorm1d(32), nn.ReLU(), nn.Conv1d(32, 16, 3, 2)),
            (8, 1, 1600),
        ),
    }
)
def test_values_and_gradients_match_pytorch(row):
    assert_matches_torch(*row)
