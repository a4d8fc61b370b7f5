"""Elementwise operators, with PyTorch's broadcasting and promotion."""

import torch
from comparison import assert_matches_torch, rows

INF, NAN = float("inf"), float("nan")
EDGES = torch.tensor([-INF, -1e30, -2.5, -1, -0.5, -0.0, 0, 1e-30, 0.5, 1, 1.5, 1e30, INF, NAN])
WHOLE = torch.tensor([[-7, -1, 0], [2, 5, 100]])
DIVISORS = torch.tensor([3, -2, 5])
MASK = torch.tensor([True, False, True])


def each(names):
    return lambda *operands: [getattr(torch, name)(*operands) for name in names.split()]


EVERYWHERE = each(
    "abs neg sign square exp exp2 expm1 sigmoid erf erfc atan sinh cosh tanh asinh floor ceil "
    "round trunc deg2rad rad2deg"
)
ON_POSITIVES = each("sqrt rsqrt log log2 log10 log1p reciprocal")
COMPARISONS = each("eq ne lt le gt ge logical_and logical_or logical_xor")


@rows(
    {
        "functions": (EVERYWHERE, (3, 7)),
        "functions at the edges": (EVERYWHERE, EDGES),
        "trigonometry": (each("sin cos tan sinc frac"), (3, 7)),
        "functions of positives": (lambda x: ON_POSITIVES(x.abs() + 0.1), (3, 7)),
        "functions of positives at the edges": (ON_POSITIVES, EDGES),
        "inverses": (lambda x: each("asin acos atanh logit")(x.sigmoid()), (9,)),
        "acosh": (lambda x: torch.acosh(x.exp() + 1), (9,)),
        "classes of numbers": (each("isnan isinf isfinite isposinf isneginf nan_to_num"), EDGES),
        "arithmetic": (each("add sub mul div fmod remainder maximum minimum"), (4, 1, 3), (5, 1)),
        "functions of two": (each("atan2 hypot copysign logaddexp logaddexp2 fmax"), (4, 3), (3,)),
        "extremes at the edges": (each("maximum minimum fmax fmin"), EDGES[:, None], EDGES),
        "alpha": (lambda a, b: [a.add(b, alpha=2), torch.rsub(a, b, alpha=-0.5)], (4, 3), ()),
        "numbers on either side": (lambda x: [2 - x, 3 / x, x * 2, 2**x, x % 0.3], (5,)),
        "powers": (lambda x, y: [x.abs() ** e for e in (0, 1, 2, 3, 0.5, -1, 1.7, y)], (5,), (5,)),
        "rounded quotients": (
            lambda a, b: [a.div(b, rounding_mode=mode) for mode in ("floor", "trunc")],
            (6, 5),
            (5,),
        ),
        "fused forms": (each("addcmul addcdiv lerp"), (2, 3), (3,), (2, 1)),
        "xlogy": (lambda x, y: torch.xlogy(x.relu(), y.abs()), (9,), (9,)),
        "clamp": (lambda x, a, b: [x.clamp(-0.5, 0.5), x.clamp(a, b), x.clamp_min(a)], *[(9,)] * 3),
        "clamp at its bounds": (lambda x: x.clamp(0, 1), torch.tensor([0.0, 1]).requires_grad_()),
        "comparisons": (COMPARISONS, EDGES[:, None], EDGES),
        "where": (lambda m, a, b: [a.where(m, b), torch.where(m, 1, b)], MASK, (2, 3), (3,)),
        "masked_fill": (lambda x, m: x.masked_fill(m, -INF).softmax(1), (2, 3), ~MASK),
        "fake quantisation": (
            lambda x, scales, zeros: [
                torch.fake_quantize_per_tensor_affine(x, 0.1, 2, -8, 7),
                torch.fake_quantize_per_channel_affine(x, scales, zeros, 0, -8, 7),
            ],
            (3, 9),
            torch.tensor([0.05, 0.1, 0.3]),
            DIVISORS.int(),
        ),
        "isin": (torch.isin, WHOLE, DIVISORS),
    }
)
def test_floats_match_pytorch(row):
    assert_matches_torch(*row)


@rows(
    {
        "arithmetic": (each("add sub mul div floor_divide fmod remainder"), WHOLE, DIVISORS),
        "bits": (each("bitwise_and bitwise_or bitwise_xor"), WHOLE.int(), DIVISORS.int()),
        "shifts and powers": (lambda x: [x << 2, x >> 1, ~x, x**2, x**5, -x, x.abs()], WHOLE),
        "booleans": (lambda a, b: [a & b, a | b, a ^ b, ~a, a + b, a * b], MASK[:, None], MASK),
        "functions give floats": (each("sqrt exp sin sigmoid reciprocal"), DIVISORS.abs()),
        "bytes wrap": (lambda x: [x + 200, x * x, x - 9], WHOLE.abs().byte()),
        "a number keeps the type": (lambda x: [x + 1, x * 1.5, x > 0.5], WHOLE.short()),
        "a boolean and a number": (lambda m: [m + 1, m * 0.5, 1.0 - m.float()], MASK),
        "no axes give way": (torch.add, WHOLE.int(), torch.tensor(3)),
        "no axes beat a number": (lambda x: x + 1, torch.tensor(3, dtype=torch.int8)),
        "mixed signs widen": (torch.add, WHOLE.abs().byte(), WHOLE.char()),
        "floats win": (torch.mul, WHOLE, (3,)),
        "large integers stay exact": (lambda x: x + (2**60 + 1), WHOLE),
        "casts": (lambda x: [(x * 9).long(), x.bool(), x.double() * 2, x.int().float()], (9,)),
    }
)
def test_types_are_promoted_as_in_pytorch(row):
    assert_matches_torch(*row)
