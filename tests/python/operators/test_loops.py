"""`scan` and `while_loop`, which are never unrolled, and the CTC loss, which is a scan."""

import threading

import numpy as np
import penlight
import pytest
import torch
import torch.nn.functional as F
from comparison.replay import assert_close
from torch import nn
from torch._higher_order_ops import scan, while_loop

torch.manual_seed(0)  # for the layers' first weights


def assert_trains_alike(model, path, *inputs):
    module = penlight.TrainingModule.load(path, allow_non_finite=True)
    expected = model(*inputs)
    assert_close(module.forward_backward(*inputs)[0], expected.detach().numpy(), "the loss")
    model.zero_grad()
    expected.backward()
    gradients = module.named_gradients()
    for name, parameter in model.named_parameters():
        assert_close(np.asarray(gradients[name]), parameter.grad.numpy(), name)


def unrolled_scan(step, carry, xs, reverse=False):
    outputs = []
    for i in range(len(xs[0]))[:: -1 if reverse else 1]:
        carry, y = step(carry, [x[i] for x in xs])
        outputs.append(y)
    return carry, torch.stack(outputs[:: -1 if reverse else 1])


class StateSpace(nn.Module):
    def __init__(self, reverse):
        super().__init__()
        self.gate, self.mix = nn.Linear(4, 4), nn.Linear(4, 4)
        self.start = nn.Parameter(torch.randn(2, 4))
        self.reverse, self.scan = reverse, scan

    def forward(self, x):
        def step(carry, inputs):
            (state, count), (gate, frame) = carry, inputs
            state = gate * state + self.mix(state + frame).tanh() / (count + 1)
            return (state, count + 1), state.sin()

        first = (self.start.clone(), torch.tensor(0.0))
        (state, _), ys = self.scan(step, first, [self.gate(x).sigmoid(), x], reverse=self.reverse)
        return state.square().sum() + (ys * x).sum()


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_has_the_gradients_of_its_unrolled_form(reverse, tmp_path):
    model, x = StateSpace(reverse), torch.randn(7, 2, 4)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    model.scan = unrolled_scan
    assert_trains_alike(model, tmp_path / "model.pt2", x)


class Noisy(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(64))

    def forward(self, x):
        def step(carry, row):
            return carry.clone(), F.dropout(row * self.scale, 0.5)

        ys = scan(step, torch.zeros(1), x)[1]
        return ys.sum(), ys


def test_each_step_of_a_scan_draws_anew_and_its_gradient_sees_the_same(tmp_path):
    x = torch.ones(5, 64)
    torch.export.save(torch.export.export(Noisy(), (x,)), tmp_path / "model.pt2")
    module = penlight.TrainingModule.load(tmp_path / "model.pt2")
    ys = module.forward_backward(x)[1]
    assert len(np.unique(ys, axis=0)) == 5
    np.testing.assert_array_equal(module.named_gradients()["scale"], ys.sum(0))


class Collatz(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.randn(100))

    def forward(self, n):
        def body(n, total):
            return torch.where(n % 2 == 0, n // 2, 3 * n + 1), total + self.table.gather(0, n % 101)

        return while_loop(lambda n, _: n.sum() != 1, body, (n, torch.zeros(1)))[1]


@pytest.fixture(scope="module")
def collatz(tmp_path_factory):
    model, path = Collatz(), tmp_path_factory.mktemp("loops") / "model.pt2"
    torch.export.save(torch.export.export(model, (torch.tensor([6]),)), path)
    return model, path


def test_a_while_loop_runs_as_often_as_its_data_says(collatz):
    model, path = collatz
    module = penlight.Module.load(path)
    for start, visited in ((1, []), (2, [2]), (4, [4, 2]), (5, [5, 16, 8, 4, 2])):
        expected = model.table[visited].sum().item()
        assert module.forward(np.array([start]))[0][0] == pytest.approx(expected, abs=1e-5)
    with pytest.raises(penlight.ArgumentError, match="index 100 is out of range"):
        module.forward(np.array([100]))


def test_a_loop_that_does_not_end_can_be_cancelled(collatz):
    module, ended = penlight.Module.load(collatz[1]), threading.Event()

    def keep_cancelling():
        while not ended.wait(0.05):
            module.cancel()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    with pytest.raises(penlight.CancelledError):
        try:
            module.forward(np.array([0]))
        finally:
            ended.set()
    canceller.join()
    assert module.forward(np.array([1]))[0] == 0


def test_a_gradient_through_a_while_loop_is_refused(collatz):
    with pytest.raises(penlight.UnsupportedError, match="while_loop has no gradient"):
        penlight.TrainingModule.load(collatz[1]).forward_backward(np.array([6]))


class Transcriber(nn.Linear):
    def __init__(self, normalizes=True, joins=False, **options):
        super().__init__(4, 5)
        self.normalizes, self.joins, self.options = normalizes, joins, options

    def forward(self, x, labels, frames, letters):
        scores = super().forward(x).transpose(0, 1)
        scores = scores.log_softmax(2) if self.normalizes else scores - 2
        if self.joins:
            labels = labels.masked_select(torch.arange(4) < letters[:, None])
        losses = F.ctc_loss(scores, labels, frames, letters, **self.options)
        return (losses * torch.linspace(1, 2, losses.numel())).sum()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reduction": "none", "blank": 4},
        {"normalizes": False},
        {"joins": True, "reduction": "sum"},
    ],
    ids=str,
)
def test_the_ctc_loss_matches_pytorch(options, tmp_path):
    model, x = Transcriber(**options, zero_infinity=True), torch.randn(3, 9, 4)
    labels = torch.tensor([[1, 2, 2, 3], [3, 3, 3, 3], [2, 1, 2, 1]])
    inputs = (x, labels, torch.tensor([9, 9, 9]), torch.tensor([4, 4, 4]))
    penlight.export(model, inputs, tmp_path / "model.pt2")
    # Among them are a text with no labels, and one too long for its frames.
    for frames, letters in (([9, 7, 4], [3, 4, 4]), ([1, 6, 5], [0, 4, 2])):
        assert_trains_alike(
            model, tmp_path / "model.pt2", x, labels, *torch.tensor([frames, letters])
        )


def test_a_text_that_fits_no_path_has_an_infinite_loss(tmp_path):
    inputs = (torch.randn(2, 3, 4), torch.ones(2, 4).long(), *torch.tensor([[3, 3], [1, 2]]))
    penlight.export(Transcriber(), tuple(x.clone() for x in inputs), tmp_path / "model.pt2")
    module = penlight.Module.load(tmp_path / "model.pt2")
    assert module.forward(*inputs[:3], torch.tensor([1, 4]))[0] == np.inf
    with pytest.raises(penlight.ArgumentError, match="target length 5"):
        module.forward(*inputs[:3], torch.tensor([1, 5]))
