"""Operators that create, move, pick or place elements."""

import torch
from comparison import assert_matches_torch, rows

ROWS = torch.tensor([2, 0, 2, 1])
GRID = torch.tensor([[1, 0, 2], [2, 2, 0]])
MASK = torch.tensor([[True, False, True, True], [False] * 4, [False, True, False, False]])
REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")


@rows(
    {
        "filled": (lambda x: [x.new_ones(2), torch.full((2,), 7), torch.zeros_like(x) + x], (3,)),
        "ranges": (lambda: [torch.arange(5), torch.arange(1, 2, 0.3), torch.arange(9, 0, -4)],),
        "spaces": (lambda: [torch.linspace(-1, 2, 7), torch.logspace(0, 2, 3), torch.eye(2, 3)],),
        "windows": (lambda: [torch.hann_window(6), torch.hamming_window(5, periodic=False)],),
        "reshapes": (lambda x: [x.view(-1, 4), x.flatten(1), x.unflatten(2, (2, -1))], (2, 3, 4)),
        "unit axes": (lambda x: [x.squeeze(), x.squeeze((0, 1)), x[:, None]], (1, 3, 1)),
        "orders": (lambda x: [x.permute(2, 0, 1), x.mT.reshape(-1), x.movedim(0, 2)], (2, 3, 4)),
        "expand": (lambda x: x.expand(2, -1, 4), (3, 1)),
        "slices": (lambda x: [x[1:, ::2], x[-1], x[..., -9:2], x[3:1], x.narrow(1, 1, 2)], (4, 5)),
        "splits": (lambda x: [x.split(2), x.chunk(2, 1), x.unbind(1), x.tensor_split(3)], (5, 3)),
        "diagonals": (lambda x: [x.diagonal(1, 2, 0), x.diag_embed(-1), x[0].diag()], (2, 3, 4)),
        "overlapping": (lambda x: [x.unfold(1, 3, 2), x.as_strided((3, 3), (2, 1), 1)], (2, 7)),
        "cat": (
            lambda a, b: [torch.cat([a, b, a], 1), torch.cat([a, a.new_ones(0)])],
            (2, 3),
            (2, 1),
        ),
        "stacks": (lambda a, b: [torch.stack([a, b], -1), torch.vstack([a, b])], (3,), (3,)),
        "meshgrid": (lambda a, b: torch.meshgrid(a, b, indexing="xy"), (2,), (3,)),
        "turns": (lambda x: [x.flip(0, 1), x.roll((1, -2), (0, 1)), x.roll(4), x.rot90()], (3, 5)),
        "repeats": (lambda x: [x.repeat(2, 1, 3), x.repeat_interleave(2, 1)], (2, 3)),
        "uneven repeats": (lambda x, n: x.repeat_interleave(n, 0, output_size=5), (4, 2), ROWS),
        "triangles": (lambda x: [x.tril(), x.triu(1), x.tril(-1)], (2, 3, 4)),
        "empty tensors": (lambda x: [x.sum(0), x.T @ x, torch.cat([x, x]), x.exp()], (0, 3)),
    }
)
def test_shape_operators_match_pytorch(row):
    assert_matches_torch(*row)


@rows(
    {
        "index": (
            lambda x, i: [x[i], x[:, i - 3], x[i, :, i], x[:, i[:, None], i]],
            (3, 4, 5),
            ROWS,
        ),
        "index_select": (lambda x, i: x.index_select(1, i), (2, 3, 2), ROWS.int()),
        "gather": (lambda x, i: [x.gather(0, i), x.gather(1, i), x.take(i)], (3, 4), GRID),
        "take_along_dim": (lambda x, i: x.take_along_dim(i[None], 1), (2, 3), ROWS),
        "scatter": (
            lambda x, i, s: [x.scatter(0, i, s), x.scatter(1, i, 2.0)],
            (3, 4),
            GRID,
            (2, 3),
        ),
        "scatter_add": (lambda x, i, s: x.scatter_add(1, i, s), (3, 4), GRID, (2, 3)),
        "scatter_reduce": (
            lambda x, i, s: [
                x.scatter_reduce(1, i, s, name, include_self=own)
                for name in REDUCTIONS
                for own in (True, False)
            ],
            (2, 4),
            GRID,
            (2, 3),
        ),
        "index_add": (lambda x, i, s: x.index_add(1, i, s, alpha=2), (2, 3), ROWS, (2, 4)),
        "index_copy": (lambda x, i, s: x.index_copy(0, i, s), (3, 2), ROWS[:2], (2, 2)),
        "index_fill": (lambda x, i, v: x.index_fill(1, i, v), (2, 4), ROWS, ()),
        "index_put": (lambda x, i, v: x.index_put((i, i), v, True), (3, 3, 2), ROWS, (2,)),
        "index_put by a mask": (lambda x, m, v: x.index_put((m,), v), (3, 4, 2), MASK, (2,)),
        "rows by a mask": (lambda x, m, v: x.index_put((m,), v), (3, 4, 2), MASK, (4, 2)),
        "nonzero_static": (lambda m: [m.nonzero_static(size=n) for n in (3, 6)], MASK),
        "masked_scatter": (torch.masked_scatter, (3, 4), MASK, (2, 3)),
        "slice_scatter": (lambda x, s: x.slice_scatter(s, 1, 1, None, 2), (2, 5), (2, 2)),
        "select_scatter": (lambda x, s: x.select_scatter(s, 0, -1), (2, 5), (5,)),
    }
)
def test_indexing_matches_pytorch(row):
    assert_matches_torch(*row)
