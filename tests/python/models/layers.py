"""Small models whose layers or habits the large families lack."""

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations

from .case import Case


def regression(model, *shape):
    x = torch.randn(4, *shape)
    with torch.no_grad():
        target = torch.randn_like(model(x))
    return Case(model, {"input": x}, "mse", target)


def reparametrised(_full):
    return regression(
        nn.Sequential(
            parametrizations.weight_norm(nn.Conv1d(3, 8, 3, padding="same", dilation=2)),
            nn.PReLU(8),
            parametrizations.spectral_norm(nn.ConvTranspose1d(8, 6, 4, 2)),
            nn.GLU(1),
            nn.utils.spectral_norm(nn.Conv1d(3, 4, 1)),
        ),
        *(3, 10),
    )


def generator(_full):
    return regression(
        nn.Sequential(
            nn.Linear(6, 8 * 9),
            nn.Unflatten(1, (8, 3, 3)),
            nn.ConvTranspose2d(8, 8, 4, 2, 1),
            nn.InstanceNorm2d(8, affine=True, track_running_stats=True),
            nn.Dropout2d(0, inplace=True),
            nn.Mish(inplace=True),
            nn.PixelShuffle(2),
            nn.Upsample(scale_factor=1.5, mode="bicubic"),
            nn.LocalResponseNorm(2),
            nn.Tanh(),
        ),
        6,
    )


def video(_full):
    return regression(
        nn.Sequential(
            nn.Conv3d(2, 4, 3, padding=1),
            nn.BatchNorm3d(4),
            nn.ELU(),
            nn.MaxPool3d((1, 2, 2)),
            nn.AdaptiveAvgPool3d((2, 3, 1)),
        ),
        *(2, 4, 8, 8),
    )


class QuantisingAutoencoder(nn.Module):
    """A nearest code with a straight-through gradient, and a moving average of the codes."""

    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = nn.Linear(8, 4), nn.Linear(4, 8)
        self.register_buffer("codes", torch.randn(6, 4))

    def forward(self, x):
        z = self.encoder(x)
        choice = functional.one_hot(torch.cdist(z, self.codes).argmin(1), 6).float()
        code = choice @ self.codes
        if self.training:
            with torch.no_grad():
                self.codes.lerp_(choice.T @ z, 0.1)
        rebuilt = self.decoder(z + (code - z).detach())
        return functional.smooth_l1_loss(rebuilt, x) + functional.mse_loss(z, code.detach())


def vq_vae(_full):
    return Case(QuantisingAutoencoder(), {"x": torch.randn(4, 8)})


class VariationalAutoencoder(nn.Module):
    """Takes its noise as an input, so that results can be compared."""

    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = nn.Linear(8, 6), nn.Linear(3, 8)

    def forward(self, x, noise):
        mean, log_variance = self.encoder(x).chunk(2, 1)
        rebuilt = self.decoder(mean + noise * (log_variance / 2).exp()).sigmoid()
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
        return functional.binary_cross_entropy(rebuilt, x, reduction="sum") + divergence


def vae(_full):
    return Case(VariationalAutoencoder(), {"x": torch.rand(4, 8), "noise": torch.randn(4, 3)})
