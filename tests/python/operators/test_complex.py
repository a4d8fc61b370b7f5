"""Complex tensors, which are traced as two real ones, and Fourier transforms."""

import numpy as np
import penlight
import pytest
import torch
import torch.nn.functional as F
from comparison import assert_matches_torch, rows
from torch import fft, nn

torch.manual_seed(0)  # for the layers' first weights


def on_complex(function, *shapes):
    """A row for a function of complex tensors of those shapes."""

    def of_pairs(*pairs):
        return function(*(torch.view_as_complex(x) for x in pairs))

    return of_pairs, *((*shape, 2) for shape in shapes)


def written(z, w):
    y = torch.zeros(3, 6, dtype=torch.cfloat)
    y[:, :4] = z * w
    y[1].mul_(2j)
    y.imag[2] += 1
    y[0, 5] = 3
    return y


class SpectralLayer(nn.Module):
    """A Fourier neural operator's, with a complex parameter and a complex buffer."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, 2, 4, dtype=torch.cfloat))
        self.register_buffer("turn", torch.polar(torch.ones(4), torch.randn(4)))

    def forward(self, x):
        modes = torch.einsum("bix,iox->box", fft.rfft(x)[..., :4], self.weight) * self.turn
        return fft.irfft(modes, n=x.size(-1))


@rows(
    {
        "sums": on_complex(
            lambda z, w: (z + w, z - 2, 1j - z, z.real + w, -z.sum(0)), (3, 4), (4,)
        ),
        "products": on_complex(lambda z, w: (z * w, z / w, z * 2j, 3 / z, z / 4), (3, 4), (3, 1)),
        "matrices": on_complex(
            lambda z, w: (z @ w, z.mT.conj() @ z, F.linear(z, z)), (3, 4), (4, 2)
        ),
        "sizes": on_complex(lambda z: (z.abs(), z.angle(), z.sgn(), (z * 0).abs()), (3, 4)),
        "norms": on_complex(
            lambda z: (z.norm(), torch.linalg.norm(z), torch.linalg.norm(z, 1, 0), F.normalize(z)),
            (3, 4),
        ),
        "absolute error": on_complex(F.l1_loss, (3, 4), (3, 4)),
        "functions": on_complex(lambda z: (z.exp(), z.log(), z.sqrt(), z**2, z**0.3), (3, 4)),
        "huge and tiny": on_complex(
            lambda z: ((z * 1e30).abs() / 1e30, (z / 1e30).abs() * 1e30), (5,)
        ),
        "views": on_complex(lambda z: (z.t()[1:], z.flip(1), z[None].expand(2, -1, -1)), (3, 4)),
        "joins": on_complex(lambda z: (torch.cat([z, z.real]), F.pad(z, (1, 2)), z.mean()), (3, 4)),
        "choices": on_complex(
            lambda z: (z.where(z.real > 0, 1), z[:, torch.tensor([2, 0])]), (3, 4)
        ),
        "writes": on_complex(written, (3, 4), (4,)),
        "casts": (lambda x: (x.to(torch.cfloat), torch.ones_like(x.cfloat()) * x), (3, 4)),
        "from parts": (lambda x, y: (torch.complex(x, y), torch.polar(x.exp(), y)), (3, 4), (4,)),
        "complex weights": (SpectralLayer(), (2, 3, 12)),
    }
)
def test_complex_arithmetic_matches_pytorch(row):
    assert_matches_torch(*row)


@pytest.mark.parametrize(
    "length", [1, 2, 7, 32, 33, 127, 131, 400, 512, 1009, 2310, 6 * 257, 40_000]
)
def test_transforms_of_any_length_match_pytorch(length):
    def transforms(x, many):
        spectrum = fft.rfft(x, norm="ortho")
        whole = fft.fft(many, n=min(length, 1100), norm="ortho")
        return (
            spectrum,
            fft.irfft(spectrum * (1 + 1j), n=length, norm="ortho"),
            fft.ifft(whole.conj()),
        )

    assert_matches_torch(transforms, (2, length), (17, 450))


def resynthesized(x, **options):
    window = torch.hann_window(options.get("win_length", options["n_fft"])) + 0.1
    spectrum = torch.stft(x, window=window, return_complex=True, **options)
    return spectrum, torch.istft(spectrum * spectrum.abs(), window=window, length=290, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"n_fft": 40, "hop_length": 16},
        {"n_fft": 64, "win_length": 50, "normalized": True},
        {"n_fft": 38, "hop_length": 2, "onesided": False},
        {"n_fft": 20, "hop_length": 20, "center": False},
    ],
    ids=str,
)
def test_spectrograms_and_their_inverses_match_pytorch(options):
    assert_matches_torch(lambda x: resynthesized(x / 3, **options), (2, 300))


def test_complex_inputs_and_outputs_are_pairs(tmp_path):
    class Inverse(nn.Module):
        def forward(self, z):
            return fft.ifft(z)

    z = torch.randn(3, 5, dtype=torch.cfloat)
    penlight.export(Inverse(), z, tmp_path / "model.pt2")
    module = penlight.Module.load(tmp_path / "model.pt2")
    for given in (z.numpy(), z, torch.view_as_real(z)):
        found = module.forward(given)[0]
        np.testing.assert_allclose(found, torch.view_as_real(fft.ifft(z)), atol=1e-6)


def overwritten_through_pairs(x):
    z = fft.rfft(x)
    torch.view_as_real(z).zero_()
    return z


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: fft.rfft(x).tanh(), "aten.tanh.*complex"),
        (lambda x: torch.linalg.norm(fft.rfft(x), 2), "aten.linalg_norm.*complex"),
        (lambda x: torch.linalg.matrix_norm(fft.rfft(x), "nuc"), "matrix_norm.*complex"),
        (overwritten_through_pairs, "view of a complex tensor"),
    ],
)
def test_what_cannot_be_followed_is_refused(function, words):
    with pytest.raises(penlight.UnsupportedError, match=words):
        assert_matches_torch(function, (3, 4))
