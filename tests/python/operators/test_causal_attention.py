"""Long causal attention, which goes in bands that leave out the hidden keys."""

import torch
from cli.command import report
from comparison import assert_matches_torch, rows
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

QUERIES, KEYS = 259, 270
SHAPES = (2, 2, QUERIES, 4), (2, 2, KEYS, 4), (2, 2, KEYS, 3)
PADDING = (torch.arange(KEYS) >= torch.tensor([[0], [140]]))[:, None, None]


class Attend(nn.Module):
    def __init__(self, mask, **options):
        super().__init__()
        self.mask, self.options = mask, options

    def forward(self, query, key, value, padding):
        i, j = torch.arange(QUERIES)[:, None], torch.arange(KEYS)
        mask = self.mask(i, j, padding)
        return scaled_dot_product_attention(query, key, value, mask, **self.options)


def tangled(i, j, padding):
    """A small graph, but a vast tree."""
    for _ in range(40):
        i, j = i + i, j + j
    mask = j <= i
    for _ in range(40):
        mask = mask & mask
    return mask


CAUSAL = {
    "by its flag": Attend(lambda i, j, padding: None, is_causal=True),
    "by positions": Attend(lambda i, j, padding: j <= i),
    "after a prefix": Attend(lambda i, j, padding: i + 11 >= j),
    "strictly": Attend(lambda i, j, padding: j < i),
    "blind at first": Attend(lambda i, j, padding: j < i - 150),
    "with padding": Attend(lambda i, j, padding: padding & (j <= i)[None, None]),
    "in a window": Attend(lambda i, j, padding: (i - 50 < j) & (j <= i)),
    "by a triangle": Attend(lambda i, j, padding: torch.ones(QUERIES, KEYS, dtype=bool).tril(2)),
}
OTHERS = {
    "backwards": Attend(lambda i, j, padding: j >= i),
    "or padding": Attend(lambda i, j, padding: padding | (j <= i)),
    "twice as fast": Attend(lambda i, j, padding: j <= i + i),
    "tangled": Attend(tangled),
    "negated": Attend(lambda i, j, padding: ~(j <= i)),
    "added": Attend(lambda i, j, padding: (j <= i).float()),
}


@rows(CAUSAL | OTHERS)
def test_bands_match_pytorch(row):
    assert_matches_torch(row, *SHAPES, PADDING)


def test_grouped_queries_match_pytorch():
    module = Attend(lambda i, j, padding: j <= i, enable_gqa=True)
    assert_matches_torch(module, (2, 4, QUERIES, 4), *SHAPES[1:], PADDING)


@rows(CAUSAL)
def test_hidden_keys_are_not_multiplied(row, tmp_path):
    inputs = (*map(torch.randn, SHAPES), PADDING)
    torch.export.save(torch.export.export(row, inputs), tmp_path / "model.pt2")
    flops = report("bench", tmp_path / "model.pt2", forward=True, seconds=0.001)["flops"]
    assert flops < 0.8 * 2 * (2 * 2 * QUERIES * KEYS) * (4 + 3)
