"""What an exported program does beyond pure operators: writes, regions, sizes and checks."""

import math

import numpy as np
import penlight
import pytest
import torch
from comparison import assert_matches_torch, rows
from comparison.replay import assert_close
from torch import nn

torch.manual_seed(0)  # for the layers' first weights


def in_place_chain(x, y):
    z = x * 2
    return z.add_(y).mul_(3).clamp_(max=4).relu_(), z


def write_through_views(x, y):
    z = x.clone()
    row = z[1]
    z[:, ::2] = y
    z.T[1].mul_(2)
    z.view(-1)[-1] = 7
    z.diagonal().zero_()
    return z, row


def write_by_subscripts(x, rows):
    z = x * 1
    z[rows] = 0.5
    z[:, rows] += 1
    z[z > 1.2] = -1
    return z


def reshape_shares_only_if_it_can(x):
    z = x * 1
    shared, copied = z.reshape(-1), z.T.reshape(-1)
    z += 1
    return shared, copied


def row_that_data_picks(x):
    z = x * 1
    row = z[x.sum(1).argmax()]
    row.mul_(3)
    return z, row


def no_grad_region(x):
    with torch.no_grad():
        scale = x.abs().max()
    return x / scale + x.detach() * x


def conditional(x):
    return torch.cond(x.sum() > 0, lambda t: t.sin(), lambda t: t * 2, (x,))


class MovingAverage(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("average", torch.ones(3))
        self.register_buffer("calls", torch.tensor(0))

    def forward(self, x):
        with torch.no_grad():
            self.average.lerp_(x.mean(0), 0.25)
        self.calls += 1
        return x - self.average


@rows(
    {
        "in-place chain": (in_place_chain, (3, 4), (4,)),
        "writes through views": (write_through_views, (3, 4), (2,)),
        "writes by subscripts": (write_by_subscripts, (3, 4), torch.tensor([2, 0])),
        "reshape": (reshape_shares_only_if_it_can, (3, 4)),
        "in-place view": (lambda x: (x * 2).unsqueeze_(0).transpose_(0, 2), (3, 4)),
        "no-grad region": (no_grad_region, (3, 4)),
        "buffers": (MovingAverage(), (5, 3)),
        "one branch": (conditional, torch.ones(3)),
        "the other branch": (conditional, -torch.ones(3)),
        "strides": (
            lambda x: [x[1:].as_strided((2, 2), (1, 4)), (x * 2).resize_(3)],
            torch.arange(12.0).view(3, 4),
        ),
        "a cast to 16 bits rounds": (lambda x: [x.half().float(), x.bfloat16().float()], (9,)),
        "a row that data picks": (lambda x: x[x.sum(1).argmax()], (3, 4)),
        "a place in each row": (
            lambda x, i: [
                x[torch.arange(3), i],
                x[torch.arange(3)[:, None], i - 3, torch.tensor([1])],
                x[torch.arange(3)[:, None, None], torch.arange(4)],
                x[torch.arange(3), i[:, None]],
                x[torch.arange(3).flip(0), i],
            ],
            (3, 4, 2),
            torch.tensor([3, 0, 0]),
        ),
        "a write to such a row": (row_that_data_picks, torch.rand(3, 4)),
        "spectral norm writes with out=": (
            nn.utils.parametrizations.spectral_norm(nn.Linear(4, 3)),
            (5, 4),
        ),
        "fill_diagonal_": (lambda x: (x @ x.T).fill_diagonal_(-1), (3, 4)),
        "item": (lambda x, n: x * n.item(), (3,), torch.tensor(4)),
    }
)
def test_programs_match_pytorch(row):
    assert_matches_torch(*row)


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


@pytest.fixture
def load(tmp_path):
    def export_and_load(function, *inputs, dynamic_shapes=None, kind=penlight.Module):
        program = torch.export.export(Function(function), inputs, dynamic_shapes=dynamic_shapes)
        torch.export.save(program, tmp_path / "model.pt2")
        return kind.load(tmp_path / "model.pt2", threads=1)

    return export_and_load


def test_arithmetic_on_sizes_follows_each_input(load):
    def function(x):
        n = x.shape[0]
        steps = torch.arange(n * 2 - 1) % (n // 2 + 1)
        return x / n**0.5 + n % 3, steps, torch.ones(math.trunc(n / 3), torch.sym_max(n, 5))

    shapes = (({0: torch.export.Dim.AUTO},),)
    module = load(function, torch.ones(8, 2), dynamic_shapes=shapes)
    for size in (8, 13, 4):
        x = torch.arange(size * 2.0).view(size, 2)
        for actual, expected in zip(module.forward(x.numpy()), function(x), strict=True):
            assert_close(actual, expected.numpy(), f"size {size}")


def test_a_16_bit_model_runs_as_its_float32_version(load):
    x = torch.tensor([1, 2, 3], dtype=torch.float16)
    module = load(lambda x: (x.float() / 3).to(x.dtype), x)
    assert_close(module.forward(x.numpy())[0], (x.float() / 3).numpy(), "thirds", 1e-6)


def test_an_index_out_of_range_is_named_and_the_next_call_works(load):
    x = np.float32([5, 6, 7])
    module = load(lambda x, i: x[i], torch.ones(3), torch.tensor([0]))
    with pytest.raises(penlight.Error, match=r"aten\.index.*index 3 is out of range .* size of 3"):
        module.forward(x, np.int64([3]))
    assert module.forward(x, np.int64([-3]))[0] == [5]


HUGE = 2**29


@rows(
    {
        "range": lambda x: torch.arange(HUGE),
        "one-hot": lambda x: nn.functional.one_hot(x.long(), HUGE),
        "triangle": lambda x: torch.tril_indices(2**15, 2**15),
        "resize": lambda x: nn.functional.interpolate(x[0], HUGE),
        "shrink": lambda x: nn.functional.interpolate(
            x[..., :1].expand(1, 1, 1, HUGE), (1, 2), mode="bilinear", antialias=True
        ),
        "convolution": lambda x: nn.functional.conv_transpose2d(
            x.expand(1, 1, 1000, 3), x, stride=(2**19, 1)
        ),
        "pool up": lambda x: nn.functional.adaptive_avg_pool2d(x, (1, HUGE)),
        "pool down": lambda x: nn.functional.adaptive_avg_pool2d(
            x.expand(HUGE, 1, 1, 3).permute(1, 2, 3, 0), 3
        ),
    }
)
def test_a_small_file_cannot_make_tracing_fill_the_memory(row, load):
    x = torch.zeros(1, 1, 1, 3)
    with pytest.raises(penlight.UnsupportedError, match="past the limit"):
        load(row, x).forward(x.numpy())


def test_every_missing_operator_is_named_at_load(load):
    with pytest.raises(
        penlight.UnsupportedError, match=r"aten\.bincount.*depends on data.*airy_ai"
    ):
        load(lambda x: (torch.special.airy_ai(x), x.long().bincount()), torch.ones(3))


class Behind(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.weight = function, nn.Parameter(torch.tensor([[1.5], [-40.0]]))

    def forward(self, x):
        return (self.function(self.weight) * x).sum()


@rows(
    {
        "layer norm of one": nn.LayerNorm(1, elementwise_affine=False),
        "group norm of one": nn.GroupNorm(1, 1, affine=False),
        "sign": torch.sign,
        "floor": torch.floor,
        "floored dividend": lambda w: torch.div(w, 0.7, rounding_mode="floor"),
        "floored divisor": lambda w: torch.div(torch.ones(2, 1), w, rounding_mode="floor"),
    }
)
def test_a_level_function_gives_a_gradient_of_zero_and_not_none(row, load):
    """An optimiser decays only the parameters that have a gradient."""
    model, x = Behind(row), torch.tensor([[3.0], [7.0]])
    module = load(model, x, kind=penlight.TrainingModule)
    module.forward_backward(x.numpy())
    model(x).backward()
    (gradient,) = module.named_gradients().values()
    np.testing.assert_allclose(gradient, model.weight.grad, atol=0.01)  # PyTorch's has noise
    assert not np.any(gradient)


class Draws(nn.Module):
    def __init__(self, draw):
        super().__init__()
        self.draw, self.weight = draw, nn.Parameter(torch.ones(()))

    def forward(self, x):
        return self.weight * 1, self.draw(x).float()


@rows(
    {
        "rand": (torch.rand_like, 0.5, 1 / 12),
        "randn": (torch.randn_like, 0, 1),
        "two draws differ": (lambda x: torch.randn_like(x) - torch.randn_like(x), 0, 2),
        "randint": (lambda x: torch.randint(2, 6, x.shape), 3.5, 1.25),
        "bernoulli": (lambda x: torch.empty_like(x).bernoulli_(0.2), 0.2, 0.16),
        "exponential": (lambda x: torch.empty_like(x).exponential_(2), 0.5, 0.25),
        "multinomial": (lambda x: x[:3].cumsum(0).multinomial(len(x), True), 4 / 3, 5 / 9),
        "dropout": (nn.Dropout(0.2), 1, 0.25),
    }
)
def test_random_operators_have_the_right_mean_and_variance(row, load):
    draw, mean, variance = row
    x = torch.ones(40_000)
    module = load(Draws(draw), x, kind=penlight.TrainingModule)
    first, second = (module.forward_backward(x.numpy())[1] for _ in range(2))
    assert first.mean() == pytest.approx(mean, abs=5 * math.sqrt(variance / len(x)))
    assert first.var() == pytest.approx(variance, rel=0.05)
    assert not np.array_equal(first, second)
