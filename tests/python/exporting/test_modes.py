"""Training mode, eval mode, and parts that are frozen."""

import penlight
import pytest
import torch
from torch import nn
from torch.nn import functional
from torchvision.ops import StochasticDepth

from .helpers import Net, assert_close, assert_same_forward, has_eval_graph

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_flags_that_the_runtime_switches_need_no_eval_graph(path):
    model = Net(
        lambda net, x: net.rest(net.memory(net.attention(x, x, x, need_weights=False)[0])[0]),
        attention=nn.MultiheadAttention(4, 2, dropout=0.5, batch_first=True),
        memory=nn.LSTM(4, 4, 2, dropout=0.5, batch_first=True),
        rest=nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(), nn.Dropout1d(), nn.RReLU()),
    )
    penlight.export(model, torch.randn(2, 3, 4), path)
    assert not has_eval_graph(path)
    assert_same_forward(path, model, torch.randn(5, 3, 4))


BRANCHES = {
    "softmax": lambda net, x: net.linear(x) if net.training else net.linear(x).softmax(1),
    "idle on the example": lambda net, x: net.linear(x if net.training else x.clamp(max=9)),
    "constant": lambda net, x: net.linear(x) * torch.tensor([1.0 if net.training else 2.0]),
    "stochastic depth": lambda net, x: x + net.depth(net.linear(x)),
    "noise": lambda net, x: net.linear(x + torch.randn_like(x) if net.training else x),
}


@pytest.mark.parametrize("function", BRANCHES.values(), ids=BRANCHES)
def test_the_eval_branch_runs_on_the_trained_weights(path, function):
    model = Net(function, depth=StochasticDepth(0.1, "row"))
    penlight.export(model, torch.randn(2, 4), path)
    module = penlight.TrainingModule.load(path, loss="mse")
    x = 20 * torch.randn(6, 4)
    module.step(penlight.SGD(module.named_parameters(), lr=0.01), x, x)
    assert not torch.equal(torch.as_tensor(module.state_dict()["linear.bias"]), model.linear.bias)
    model.load_state_dict({k: torch.as_tensor(v) for k, v in module.state_dict().items()})
    assert_close(module.forward(x)[0], model.eval()(x))


def test_two_graphs_share_their_weights_and_torch_loads_them(path):
    model = Net(BRANCHES["softmax"], big=nn.Linear(500, 500))
    model.register_buffer("table", torch.randn(500, 500), persistent=False)
    penlight.export(model, torch.randn(2, 4), path)
    assert has_eval_graph(path)
    assert path.stat().st_size < 2.1e6
    x = torch.randn(3, 4)
    assert_close(torch.export.load(path).module()(x).detach(), model(x))


def test_dropout_that_stays_on_in_eval_mode_stays_on(path):
    model = Net(lambda net, x: functional.dropout(net.linear(x), 0.5, training=True))
    penlight.export(model, torch.randn(2, 4), path)
    assert 0.4 < (penlight.Module.load(path).forward(torch.randn(500, 4))[0] == 0).mean() < 0.6


def test_an_eval_branch_that_cannot_be_exported_is_an_error_to_run(path):
    model = Net(lambda net, x: net.linear(x) if net.training else torch.special.airy_ai(x))
    with pytest.warns(UserWarning, match="this file trains, but `forward` is an error"):
        penlight.export(model, torch.randn(2, 4), path)
    module = penlight.TrainingModule.load(path, loss="mse")
    x = torch.randn(3, 4)
    assert_close(module.forward_backward(x, x)[1], model(x))
    with pytest.raises(penlight.Error, match="eval mode could not be exported"):
        module.forward(x)


def test_a_frozen_batch_norm_keeps_its_statistics(path):
    model = nn.Sequential(nn.BatchNorm1d(4).eval(), nn.Linear(4, 4), nn.BatchNorm1d(4))
    penlight.export(model, torch.randn(3, 4), path)
    module = penlight.TrainingModule.load(path, loss="mse")
    x = torch.randn(5, 4) + 3
    assert_close(module.forward_backward(x, x)[1], model(x))
    state = module.state_dict()
    assert not state["0.running_mean"].any()
    assert_close(state["2.running_mean"], model[2].running_mean)


def test_frozen_parameters_with_moving_statistics_get_a_warning(path):
    model = nn.Sequential(nn.BatchNorm1d(4).requires_grad_(False), nn.Linear(4, 4))
    with pytest.warns(UserWarning, match="BatchNorm '0' has frozen parameters"):
        penlight.export(model, torch.randn(3, 4), path)


def test_layer_drop_that_is_off_exports(path):
    model = Net(lambda net, x: x if net.training and torch.rand([]) < 0.0 else net.linear(x))
    penlight.export(model, torch.randn(2, 4), path)
    assert not has_eval_graph(path)
    assert_same_forward(path, model, torch.randn(3, 4))


def test_an_adapter_that_eval_merges_stays_apart(path):
    class Merging(Net):
        def train(self, mode=True):
            self.linear.bias.data += self.adapter.data * (self.training - mode)
            self.merged = not mode
            return super().train(mode)

    model = Merging(lambda net, x: net.linear(x) + (0 if net.merged else net.adapter), merged=False)
    model.adapter = nn.Parameter(torch.ones(4))
    penlight.export(model, torch.randn(2, 4), path)
    assert_same_forward(path, model, torch.randn(3, 4))


def test_a_module_that_export_made_gets_its_flags_switched(path):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
    x = torch.randn(3, 4)
    penlight.export(torch.export.export(model, (x,)).module(), x, path, dynamic_shapes={})
    assert_same_forward(path, model, x)


def test_a_frozen_transformer_with_padding_passes_the_check(path):
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1)
    model = Net(
        lambda net, x, padding: net.linear(net.encoder(x, src_key_padding_mask=padding)),
        encoder=encoder.requires_grad_(False),
    ).eval()
    x, padding = torch.randn(2, 3, 4), torch.tensor([[False] * 3, [False, False, True]])
    penlight.export(model, (x, padding), path, dynamic_shapes={})
    found = penlight.Module.load(path).forward(x, padding)[0]
    model.encoder.use_nested_tensor = False
    assert_close(found, model(x, padding))
