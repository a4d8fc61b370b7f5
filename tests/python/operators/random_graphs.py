"""Seeded random programs over tensors of odd shapes, which stress layouts, fusion and memory."""

import random

import torch
from torch.nn import functional

SIZES = (1, 2, 3, 5, 7, 8, 17, 33)
MOST_ELEMENTS = 20_000

# A step takes a tensor, another of a shape that broadcasts to it, an axis and a small number. Steps
# are smooth, or pick among exact copies, so that rounding cannot send a gradient elsewhere.


def write_to_slice(x, y, axis, n):
    z = x.clone()
    z.movedim(axis, 0)[n % 2 :: 2].mul_(0.5).add_(y.mean())
    return z


def as_image(x):
    return x.flatten(0, -4) if x.dim() > 3 else x[(None,) * (4 - x.dim())]


def filter_from(y, *shape):
    """Weights that depend on y, scaled so that sums keep their size."""
    phases = torch.arange(torch.Size(shape).numel()).view(shape)
    return (phases.sin() + 0.3 * y.mean()) * phases[0].numel() ** -0.5


def convolve(x, y, axis, n):
    x = as_image(x)
    groups = x.shape[1] if axis % 2 else 1
    weight = filter_from(y, groups if axis % 2 else n + 2, x.shape[1] // groups, n, 3)
    return functional.conv2d(
        x, weight, weight.sum((1, 2, 3)), 1 + axis // 2, (n // 2, 1), 1, groups
    )


def gather_slices(x, y, axis, n):
    return x.index_select(axis, torch.arange(n + 2) * 3 % x.shape[axis])


STEPS = (
    lambda x, y, axis, n: x + y,
    lambda x, y, axis, n: y - x * 0.5,
    lambda x, y, axis, n: x * y.tanh(),
    lambda x, y, axis, n: x / (y * y + 1),
    lambda x, y, axis, n: functional.gelu(x),
    lambda x, y, axis, n: x.relu().square().log1p(),
    lambda x, y, axis, n: x.sin() * x.sigmoid(),
    lambda x, y, axis, n: torch.where(torch.arange(x.shape[-1]) % 3 < n, x, y),
    lambda x, y, axis, n: x.transpose(axis, -1),
    lambda x, y, axis, n: x.movedim(axis, 0),
    lambda x, y, axis, n: x.flatten(axis, min(axis + 1, x.dim() - 1)),
    lambda x, y, axis, n: x.reshape(x.shape[::-1]),
    lambda x, y, axis, n: x.unsqueeze(axis).expand(*x.shape[:axis], n, *x.shape[axis:]),
    lambda x, y, axis, n: x[(slice(None),) * axis + (slice(x.shape[axis] // 3, None, n),)],
    lambda x, y, axis, n: x.flip(axis),
    lambda x, y, axis, n: x.roll(n, axis),
    lambda x, y, axis, n: x.unfold(axis, min(n, x.shape[axis]), 2),
    lambda x, y, axis, n: torch.cat([x, y.expand_as(x).cos()], axis),
    lambda x, y, axis, n: functional.pad(x, (n, 1), value=0.5),
    lambda x, y, axis, n: x.mean(axis, keepdim=n > 1 or x.dim() == 1),
    lambda x, y, axis, n: x - x.mean(list(range(0, x.dim(), n)), keepdim=True),
    lambda x, y, axis, n: x.logsumexp(axis, keepdim=True),
    lambda x, y, axis, n: x.cumsum(axis) / x.shape[axis],
    lambda x, y, axis, n: x.softmax(axis),
    lambda x, y, axis, n: functional.layer_norm(x, x.shape[axis:], eps=0.1),
    lambda x, y, axis, n: functional.linear(x, filter_from(y, SIZES[n + 3], x.shape[-1])),
    lambda x, y, axis, n: torch.atleast_2d(x) @ torch.atleast_2d(x * y).tanh().mT / x.shape[-1],
    lambda x, y, axis, n: functional.avg_pool2d(as_image(x), 3, n, 1),
    write_to_slice,
    convolve,
    convolve,
    gather_slices,
)


def fits(small, large):
    pairs = zip(reversed(small.shape), reversed(large.shape), strict=False)
    return small.dim() <= large.dim() and all(a in (1, b) for a, b in pairs)


def random_program(seed, length=14):
    """Returns a function, then the shapes of its inputs."""

    def run(*inputs):
        choices, values = random.Random(seed), list(inputs)
        while len(values) < len(inputs) + length:
            x = choices.choice(values[-3:])
            y = choices.choice([value for value in values if fits(value, x)])
            result = choices.choice(STEPS)(x, y, choices.randrange(x.dim()), choices.randint(1, 3))
            if result.numel() <= MOST_ELEMENTS and result.dim() <= 5:
                values.append(result)
        return values[-3:], choices.choice(values)

    sizes = random.Random(-seed)
    shape = tuple(sizes.choices(SIZES[:-1], k=sizes.randint(1, 3)) + sizes.choices(SIZES))
    return run, tuple(sizes.choice((size, 1)) for size in shape), shape[-1:], shape
