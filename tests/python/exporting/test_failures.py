"""Where `torch.export` fails, the message has the model's line and a remedy, which works."""

import subprocess
import sys
from typing import NamedTuple

import numpy as np
import penlight
import pytest
import torch
from torch import nn
from torch.distributions import Normal
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from .helpers import Net, assert_close, assert_same_gradients, line_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::DeprecationWarning")


def lengths(x):
    return (x[..., 0] > 0).sum(1).clamp(min=1)


def packs(net, x):
    rows = pack_padded_sequence(x, lengths(x), batch_first=True, enforce_sorted=False)  # here
    return net.gru(rows)[1][0]


def pads(net, x):
    return net.gru(x)[0][torch.arange(x.shape[0]), lengths(x) - 1]


def slices_by_item(net, x):
    return net.linear(x)[..., : lengths(x).min().item()].sum(-1)


def slices_by_int(net, x):
    return net.linear(x)[..., : int(lengths(x).min())].sum(-1)  # here


def masks(net, x):
    return (net.linear(x) * (torch.arange(4) < lengths(x).min())).sum(-1)


def differentiates(net, x):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(net.linear(x).tanh().sum(), x, create_graph=True)[0]  # here


def differentiates_by_formula(net, x):
    return (1 - net.linear(x).tanh().square()) @ net.linear.weight


def assigns_result(net, x):
    y = net.linear(x)
    y.data = y.round()  # here
    return y


def detaches(net, x):
    y = net.linear(x)
    return y + (y.round() - y).detach()


def assigns_weight(net, x):
    net.linear.weight.data = net.linear.weight.clamp(-0.1, 0.1)  # here
    return net.linear(x)


def writes_through_data(net, x):
    net.linear.weight.data.clamp_(-0.1, 0.1)  # here
    return net.linear(x)


def copies(net, x):
    with torch.no_grad():
        net.linear.weight.copy_(net.linear.weight.clamp(-0.1, 0.1))
    return net.linear(x)


def branches(net, x):
    return net.linear(x) if x.sum() > 0 else -net.linear(x)  # here


def chooses(net, x):
    return torch.where(x.sum() > 0, net.linear(x), -net.linear(x))


def validates(net, x):
    return Normal(net.linear(x), 1.0, validate_args=True).log_prob(x)  # here


def does_not_validate(net, x):
    return Normal(net.linear(x), 1.0, validate_args=False).log_prob(x)


class Failure(NamedTuple):
    function: object
    words: str
    remedied: object = None


FAILURES = {
    "packing": Failure(packs, "packed sequence.*lengths - 1", pads),
    "int": Failure(slices_by_int, "a size.*from a tensor.*full size and mask", masks),
    "grad": Failure(differentiates, "derivative.*formula", differentiates_by_formula),
    "result.data =": Failure(assigns_result, r"assigns to `\.data`.*detach", detaches),
    "weight.data =": Failure(assigns_weight, r"assigns to `\.data`.*copy_", copies),
    "data.clamp_": Failure(writes_through_data, r"uses `\.data`.*no_grad", copies),
    "branch": Failure(branches, "torch.where", chooses),
    "validation": Failure(validates, "validate_args=False", does_not_validate),
    "backward": Failure(lambda net, x: net.linear(x).sum().backward() or x, "derivative"),
    "func.grad": Failure(lambda net, x: torch.func.grad(lambda y: net.linear(y).sum())(x), "deriv"),
    "jvp": Failure(lambda net, x: torch.func.jvp(net.linear, (x,), (x,))[1], "derivative"),
    "numpy": Failure(lambda net, x: net.linear(torch.from_numpy(x.numpy())), "NumPy"),
    "generator": Failure(lambda net, x: x + torch.rand(4, generator=net.generator), "`seed`"),
    "momentum": Failure(lambda net, x: net.norm(x), "momentum=None"),
}


def build(function):
    torch.manual_seed(0)
    parts = {"gru": nn.GRU(4, 4, batch_first=True), "norm": nn.BatchNorm1d(3, momentum=None)}
    return Net(function, **parts, generator=torch.Generator())


@pytest.mark.parametrize("name", FAILURES)
def test_the_line_and_the_remedy(path, name):
    function, words, remedied = FAILURES[name]
    line = line_of(function, "# here" if remedied else "")
    with pytest.raises(penlight.UnsupportedError, match=f"{line}.*{words}") as raised:
        penlight.export(build(function), torch.randn(2, 3, 4), path, {}, check=False)
    assert "penlight.export" not in str(raised.value)
    if remedied:
        penlight.export(build(remedied), torch.randn(2, 3, 4), path)
        assert_same_gradients(path, build(function), torch.randn(5, 3, 4))


def test_what_fails_after_tracing_has_the_line_of_forward(path):
    line, model = (
        line_of(Net.forward, "self.function"),
        build(lambda net, x: torch.vmap(net.linear)(x)),
    )
    with pytest.raises(penlight.UnsupportedError, match=f"{line}.*broadcast"):
        penlight.export(model, torch.randn(2, 3, 4), path, check=False)


def test_a_slice_may_end_where_the_data_says(path):
    penlight.export(build(slices_by_item), torch.randn(2, 3, 4), path)
    assert_same_gradients(path, build(slices_by_item), torch.randn(5, 3, 4))


def test_a_size_that_numpy_takes_has_a_remedy(path):
    shapes, x = [{0: torch.export.Dim.DYNAMIC}], torch.randn(2, 4)
    model = Net(lambda net, x: net.linear(x) * np.log(x.shape[0]))
    with pytest.raises(penlight.Error, match=line_of(model.function) + r".*torch\.full"):
        penlight.export(model, x, path, shapes)
    model = Net(lambda net, x: net.linear(x) * torch.full((), x.shape[0]).log())
    penlight.export(model, x, path, shapes)
    assert_same_gradients(path, model, torch.randn(5, 4))


def test_reversing_within_the_lengths_stands_in_for_a_bidirectional_layer(path):
    def forward(net, x):
        steps = (lengths(x)[:, None] - 1 - torch.arange(x.shape[1])) % x.shape[1]
        order = steps[..., None].expand_as(x)
        return net.gru(x.gather(1, order))[0].gather(1, order)

    model, x = build(forward), torch.randn(5, 3, 4)
    penlight.export(model, x[:2], path)
    both = nn.GRU(4, 4, batch_first=True, bidirectional=True)
    both.load_state_dict({f"{k}_reverse": v for k, v in model.gru.state_dict().items()}, False)
    rows = pack_padded_sequence(x, lengths(x), batch_first=True, enforce_sorted=False)
    expected = pad_packed_sequence(both(rows)[0], batch_first=True, total_length=3)[0][..., 4:]
    within = (torch.arange(3) < lengths(x)[:, None])[..., None].numpy()
    assert_close(penlight.Module.load(path).forward(x)[0] * within, expected)


def test_a_distribution_needs_no_change_unless_it_insists_on_validation(path, monkeypatch):
    # Dynamo turns validation off for good when an earlier test calls torch.cond.
    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", True)
    model = Net(lambda net, x: Normal(net.linear(x), x.exp()).log_prob(x))
    penlight.export(model, torch.randn(2, 4), path)
    assert_same_gradients(path, model, torch.randn(5, 4))
    with pytest.raises(ValueError, match="scale"):
        Normal(0.0, -1.0)


def test_an_old_pytorch_is_named_before_anything_else(path, monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.9.1+cpu")
    with pytest.raises(penlight.UnsupportedError, match=r"2\.13 or later.*2\.9\.1.*pip install"):
        penlight.export(nn.Linear(4, 4), torch.randn(2, 4), path)


def test_an_old_pytorch_is_named_before_its_private_parts_are_imported(tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '1.13.0'")
    command = [sys.executable, "-c", "import penlight; penlight.export"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "needs PyTorch 2.13 or later" in result.stderr.splitlines()[-1]
