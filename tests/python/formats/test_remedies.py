"""A refusal suggests `penlight.export` only where that would help."""

import penlight
import pytest
import torch

from .files import load, save


@pytest.mark.parametrize(
    ("model", "helps"),
    [(lambda x: torch.vander(x), True), (lambda x: x.long().bincount(), False)],
    ids=["formula", "data-dependent"],
)
def test_lacking_operator(model, helps, tmp_path):
    with pytest.raises(penlight.UnsupportedError) as refusal:
        load(save(tmp_path / "model.pt2", model, torch.ones(3)))
    assert ("penlight.export" in str(refusal.value)) == helps


@pytest.mark.parametrize(("sizes", "helps"), [((4, 5), True), ((3, 6), False)])
def test_fixed_size(sizes, helps, tmp_path):
    class Net(torch.nn.Module):
        def forward(self, x, table):
            return x * table.sum()

    module = load(save(tmp_path / "model.pt2", Net(), torch.ones(3), torch.ones(5)))
    with pytest.raises(penlight.ArgumentError, match="dynamic_shapes") as refusal:
        module.forward(*map(torch.ones, sizes))
    assert ("penlight.export" in str(refusal.value)) == helps
