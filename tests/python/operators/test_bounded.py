"""Shapes that depend on data. Each model runs on masks that keep none, one, some and all rows."""

import numpy as np
import penlight
import pytest
import torch
import torch.nn.functional as F
from comparison import rows
from comparison.replay import assert_close
from torch import nn

MASKS = [[1, 0, 1, 1, 0, 0], [0, 0, 0, 0, 1, 0], [1] * 6, [0] * 6, [0, 1, 1, 0, 1, 1]]


class Chooser(nn.Module):
    """`function` takes rows of activations, a mask of those rows, and the model."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.first, self.second = nn.Linear(3, 4), nn.Linear(4, 4)
        self.norm, self.table = nn.LayerNorm(4), nn.Embedding(6, 4)

    def forward(self, x, mask):
        found = self.function(self.first(x), mask, self)
        outputs = found if isinstance(found, tuple) else (found,)
        return sum(y.sin().sum() for y in outputs if y.is_floating_point()), *outputs


def exported(function, folder):
    torch.manual_seed(0)
    model, x = Chooser(function), torch.randn(6, 3)
    program = torch.export.export(model, (x, torch.tensor(MASKS[0]).bool()))
    torch.export.save(program, folder / "model.pt2")
    return model, x, penlight.TrainingModule.load(folder / "model.pt2", allow_non_finite=True)


def written(y, mask, _):
    y = y.clone()
    y[mask] = y[mask].sin().relu_() * 2
    y[torch.where(~mask)[0], 1] += 1
    return y


def from_sizes(y, mask, _):
    count = y[mask].shape[0]
    return (
        y[mask] * torch.arange(count)[:, None] + torch.ones(count, 4),
        y[mask].reshape(count * 2, 2),
        y[mask].sum() / torch.sym_max(count, 1),
        y[mask].numel() * y,
    )


def best(y, mask, _):
    scores = y[mask][:, 0]
    return *scores.topk(torch.sym_min(scores.shape[0], 2)), scores.sort(descending=True)[1]


def pairs(y, mask, _):
    distances = (y[mask][:, None] - y[y[:, 0] > 0][None]).square().sum(2)
    return distances, distances.flatten(), distances.sum(0), distances.mean().nan_to_num()


def spectra(y, mask, net):
    whole, chosen = torch.fft.rfft(y), torch.fft.rfft(y[mask])
    quotient = torch.fft.rfft(net.second.bias) / whole[mask]
    return whole[mask].abs(), torch.fft.irfft(chosen * 2j + chosen), quotient.real, chosen.norm()


def fixed_by_the_model(y, _mask, _):
    chosen = y[torch.arange(6) % 2 == 0]
    torch._check(chosen.shape[0] == 3)
    return chosen * y[:3], chosen.view(2, 6)


@rows(
    {
        "rows": (lambda y, m, _: (y[m], y.t()[:, m], y[y > 0], y.masked_select(m[:, None])),),
        "layers": (lambda y, m, net: net.norm(net.second(y[m])).softmax(1),),
        "unique of those chosen": (
            lambda y, m, _: (
                y.argmax(1)[m].unique(),
                *y.argmax(1)[m].unique(return_inverse=True),
                y.argmax(1)[m].unique_consecutive(),
                y,
            ),
        ),
        "layers behind a batch": (lambda y, m, net: net.second(torch.stack([y, -y])[:, m]),),
        "sums": (lambda y, m, _: (y[m].sum(), y[m].prod(0), y[m].cumsum(0), y[m].t() @ y[m]),),
        "means": (lambda y, m, _: (y[m].mean(), y[m].mean(0), y[m].square().mean(1)),),
        "variances": (lambda y, m, _: (y[m].var(), y[m].std()),),
        "spectra": (spectra,),
        "across the rows": (lambda y, m, _: (y[m].softmax(0), y[m].log_softmax(0)),),
        "largest": (lambda y, m, _: (*y[m].max(0), y[m].amin(), y[m].argmax(), (y[m] > 0).all()),),
        "no harm from the rest": (
            lambda y, m, net: net.second.bias / y[y[:, 0] > 0][:, :1].sqrt(),
        ),
        "positions": (lambda y, m, _: (y, m.nonzero(), (y > 0).nonzero(), *torch.where(y > 0)),),
        "by positions": (lambda y, m, net: net.table(m.nonzero()[:, 0]) * y[torch.where(m)[0]],),
        "loss": (lambda y, m, _: F.cross_entropy(y[m], torch.arange(6)[m] % 4),),
        "twice": (lambda y, m, _: (y[m][y[m][:, 0] > 0], y[m][y[m] > 0]),),
        "joined": (
            lambda y, m, _: (torch.cat([y[m], y[:1], y[~m] * 2]), torch.cat([y[m]] * 2, 1)),
        ),
        "slices": (lambda y, m, _: (y[m][:2], y[m][1:], y[m][:-1], y[m][-2:], y[m][::2]),),
        "ends": (lambda y, m, _: (y[m][0], y[m][-1], y[m].flip(0)),),
        "writes": (written,),
        "sizes": (from_sizes,),
        "best": (best,),
        "pairs": (pairs,),
        "fixed": (fixed_by_the_model,),
        "up to a count": (lambda y, m, _: y[: m.sum().item()],),
        "unique": (lambda y, m, _: (y, *y[m].long().unique(True, True, True)),),
        "unique rows": (lambda y, m, _: (y, *(y > 0).long().unique(True, True, True, dim=0)),),
        "runs": (lambda y, m, _: (y, *m.long().unique_consecutive(True, True)),),
    }
)
def test_values_and_gradients_match_pytorch(row, tmp_path):
    model, x, module = exported(row[0], tmp_path)
    compared = 0
    for mask in torch.tensor(MASKS).bool():
        try:
            expected = model(x, mask)
        except (IndexError, RuntimeError):
            continue  # as for the largest of no elements
        for i, found in enumerate(module.forward_backward(x, mask)):
            assert_close(found, expected[i].detach().numpy(), f"output {i} for {mask}")
        model.zero_grad()
        expected[0].backward()
        for name, gradient in module.named_gradients().items():
            wanted = model.get_parameter(name).grad.numpy()
            if np.isfinite(wanted).all():
                assert_close(np.asarray(gradient), wanted, f"gradient of {name} for {mask}")
        compared += 1
    assert compared >= 4
    assert module.compilations == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda y, m, _: y[m][torch.tensor([2])],
        lambda y, m, _: y[m][2],
        lambda y, m, _: y[m] + y[y[:, 0] > -9],
    ],
)
def test_reading_past_the_count_is_an_error(function, tmp_path):
    _, x, module = exported(function, tmp_path)
    with pytest.raises(penlight.ArgumentError, match=r"elements that there are|assertion|differ"):
        module.forward(x, torch.tensor([1, 0, 0, 0, 0, 1]).bool())


@pytest.mark.parametrize("loss", [F.smooth_l1_loss, F.binary_cross_entropy_with_logits])
def test_a_loss_takes_two_choices_that_agree_in_size(loss, tmp_path):
    class Net(nn.Linear):
        def forward(self, x, first, second):
            return loss(super().forward(x)[first > 0], x.sigmoid()[second > 0])

    model, x, masks = Net(3, 3), torch.randn(6, 3), torch.tensor(MASKS)
    penlight.export(model, (x, masks[0], masks[0].clone()), tmp_path / "model.pt2")
    module = penlight.Module.load(tmp_path / "model.pt2")
    inputs = x, masks[4], masks[4].flip(0)
    assert_close(module.forward(*inputs)[0], model(*inputs).detach().numpy(), "the loss")
    with pytest.raises(penlight.ArgumentError, match=r"assertion|differ"):
        module.forward(x, masks[4], masks[0])


def test_a_branch_of_the_model_on_two_counts_is_refused(tmp_path):
    model = Chooser(lambda y, m, _: y if y[m].shape[0] == y[~m].shape[0] else -y)
    with pytest.raises(penlight.UnsupportedError, match="may not branch or loop on a size"):
        penlight.export(model, (torch.randn(6, 3), torch.tensor(MASKS[0]).bool()), tmp_path / "a")


def written_through_a_view(y, mask, _):
    chosen = y[mask]
    chosen[:, 0] = 1
    return chosen


@pytest.mark.parametrize(
    "function",
    [
        lambda y, m, _: F.pad(y[m], (0, 0, 1, 0)),
        written_through_a_view,
    ],
)
def test_what_cannot_be_followed_is_refused(function, tmp_path):
    with pytest.raises(penlight.UnsupportedError, match="depends on data"):
        exported(function, tmp_path)
