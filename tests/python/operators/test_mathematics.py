"""Special functions over their whole ranges, and matrices larger than OpInfo's."""

import numpy as np
import penlight
import pytest
import torch
from comparison import assert_matches_torch
from scipy import special
from torch import linalg

from operators.test_programs import Function

SIZES = np.geomspace(1e-30, 1e6, 400)
POSITIVE = np.concatenate([SIZES, np.linspace(0, 30, 301), [np.nan]])
REAL = np.concatenate([POSITIVE, -POSITIVE])
UNIT = np.concatenate([SIZES[SIZES < 1], 1 - SIZES[SIZES < 1], [0, 0.5, 1, 2]])
OFF_THE_POLES = np.concatenate([SIZES[SIZES > 1e-6], -np.arange(0.25, 300)])


def forward(function, x, folder):
    torch.export.save(torch.export.export(Function(function), (x,)), folder / "model.pt2")
    return penlight.Module.load(folder / "model.pt2").forward(x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "exact", "points"),
    [
        ("entr", special.entr, REAL),
        ("erfcx", special.erfcx, REAL),
        ("log_ndtr", special.log_ndtr, REAL),
        ("ndtri", special.ndtri, UNIT),
        ("erfinv", special.erfinv, np.concatenate([UNIT, -UNIT])),
        ("i0", special.i0, REAL),
        ("i1", special.i1, REAL),
        ("i0e", special.i0e, REAL),
        ("i1e", special.i1e, REAL),
        ("modified_bessel_k0", special.k0, POSITIVE),
        ("modified_bessel_k1", special.k1, POSITIVE),
        ("scaled_modified_bessel_k0", special.k0e, POSITIVE),
        ("scaled_modified_bessel_k1", special.k1e, POSITIVE),
        ("bessel_j0", special.j0, REAL),
        ("bessel_j1", special.j1, REAL),
        ("bessel_y0", special.y0, REAL),
        ("bessel_y1", special.y1, REAL),
        (lambda x: torch.polygamma(3, x), lambda x: 6 * special.zeta(4, x), OFF_THE_POLES),
        (lambda x: torch.special.zeta(1.5, x), lambda x: special.zeta(1.5, x), POSITIVE),
        (lambda x: torch.special.zeta(x, 2.0), lambda x: special.zeta(x, 2), POSITIVE),
        (
            lambda x: torch.special.legendre_polynomial_p(x, 300),
            lambda x: special.eval_legendre(300, x),
            UNIT[:-1],
        ),
        (
            lambda x: torch.frexp(x)[0],
            lambda x: np.frexp(x)[0],
            np.append(REAL, 2.0 ** np.arange(-99, 99)),
        ),
    ],
)
def test_a_special_function_has_float32s_digits(name, exact, points, tmp_path):
    x = torch.tensor(points, dtype=torch.float32)
    (found,) = forward(name if callable(name) else getattr(torch.special, name), x, tmp_path)
    np.testing.assert_allclose(found, exact(x.double().numpy()).astype("f"), rtol=1e-5, atol=1e-37)


def regular(x):
    return x @ x.mT / x.shape[-1] + torch.eye(x.shape[-2], dtype=x.dtype)


MATRICES = {
    "solve": lambda x: linalg.solve(regular(x).flip(-1), x),
    "determinant": lambda x: [linalg.det(regular(x).flip(-1) / 2), *linalg.slogdet(regular(x))],
    "cholesky": lambda x: torch.cholesky_solve(x, linalg.cholesky(regular(x))),
    # A wide matrix's Q comes from its first columns alone, so those must be far from singular.
    "qr": lambda x: [*linalg.qr(x.mT), linalg.qr(x + 8 * torch.eye(24, 51, dtype=x.dtype))[0]],
    "singular values": lambda x: [linalg.svdvals(x), linalg.eigvalsh(regular(x) - 2)],
    "pseudoinverse": linalg.pinv,
    "exponential": lambda x: linalg.matrix_exp(x[..., :24] / 4),
}


@pytest.mark.parametrize("name", MATRICES)
def test_matrices_of_two_dozen_rows_match_pytorch(name):
    torch.manual_seed(0)
    assert_matches_torch(MATRICES[name], (2, 24, 51), in_double=True)


def test_singular_values_that_span_many_orders_converge(tmp_path):
    torch.manual_seed(0)
    x = (
        linalg.qr(torch.randn(120, 120))[0]
        * torch.logspace(0, -6, 120)
        @ linalg.qr(torch.randn(120, 120))[0]
    )
    (found,) = forward(linalg.svdvals, x, tmp_path)
    np.testing.assert_allclose(found, linalg.svdvals(x.double()), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (linalg.inv, r"linalg_inv.* singular \(at pivot 2\)"),
        (linalg.cholesky, "not positive definite"),
    ],
)
def test_a_matrix_with_no_factors_fails_the_call(function, message, tmp_path):
    with pytest.raises(penlight.ArgumentError, match=message):
        forward(function, torch.ones(3, 3), tmp_path)
