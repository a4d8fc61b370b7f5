"""Flower's stock strategies, on a model with batch norm and so with an integer buffer."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from flwr.app import ConfigRecord
from flwr.clientapp.mod import adaptiveclipping_mod, fixedclipping_mod
from flwr.common import parameters_to_ndarrays
from flwr.server import Server, SimpleClientManager
from flwr.server import strategy as legacy
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.serverapp import strategy as stock
from penlight.federated import client_app, get_arrays, set_arrays

from api import models
from federated.local import Grid, values

LOSS = {"loss": "cross_entropy", "threads": 1}
NODES = 3


def shard(node):
    """Of uneven sizes. The label is the brightest channel."""
    x, _ = models.batch_for(models.convolutional(), 16 * (node + 1), seed=node)
    labels = torch.arange(len(x)) % 3
    return x + F.one_hot(labels, 3)[:, :, None, None], labels


def make_app(batches=lambda context: [shard(context.node_id)], **options):
    return client_app(models.convolutional().path, batches, batches, **LOSS, **options)


def run(strategy, grid, rounds, **config):
    start = get_arrays(models.convolutional().load(**LOSS))
    return strategy.start(grid, start, rounds, train_config=ConfigRecord({"lr": 0.1, **config}))


def loss_in_pytorch(arrays):
    module, net = models.convolutional().load(**LOSS), models.convolutional().in_torch()
    set_arrays(module, arrays)
    net.load_state_dict({name: torch.tensor(v) for name, v in module.state_dict().items()})
    x, labels = shard(5)
    return F.cross_entropy(net.eval()(x), labels).item()


def private(wrapper, **options):
    return wrapper(stock.FedAvg(), noise_multiplier=1e-3, num_sampled_clients=NODES, **options)


STRATEGIES = {
    "FedAvg": stock.FedAvg,
    "FedAvg with its own keys": lambda: stock.FedAvg(arrayrecord_key="a", configrecord_key="c"),
    "FedAvgM": lambda: stock.FedAvgM(server_momentum=0.5),
    "FedAdagrad": stock.FedAdagrad,
    "FedAdam": stock.FedAdam,
    "FedYogi": lambda: stock.FedYogi(eta=0.1),
    "FedProx": lambda: stock.FedProx(proximal_mu=0.1),
    "FedMedian": stock.FedMedian,
    "FedTrimmedAvg": stock.FedTrimmedAvg,
    "Krum": stock.Krum,
    "MultiKrum": lambda: stock.MultiKrum(num_nodes_to_select=2),
    "Bulyan": stock.Bulyan,
    "QFedAvg": lambda: stock.QFedAvg(client_learning_rate=0.1, q=0.001),
    "fixed clipping on the server": lambda: private(
        stock.DifferentialPrivacyServerSideFixedClipping, clipping_norm=5
    ),
    "adaptive clipping on the server": lambda: private(
        stock.DifferentialPrivacyServerSideAdaptiveClipping, initial_clipping_norm=5
    ),
    "fixed clipping on the client": lambda: private(
        stock.DifferentialPrivacyClientSideFixedClipping, clipping_norm=5
    ),
    "adaptive clipping on the client": lambda: private(
        stock.DifferentialPrivacyClientSideAdaptiveClipping, initial_clipping_norm=5
    ),
}
MODS = {
    "fixed clipping on the client": [fixedclipping_mod],
    "adaptive clipping on the client": [adaptiveclipping_mod],
}


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_stock_strategy_learns(name, monkeypatch):
    # Some strategies collect garbage for every reply, which is slow with PyTorch loaded.
    monkeypatch.setattr("gc.collect", lambda: 0)
    grid = Grid(make_app(train_mods=MODS.get(name, ())), NODES)
    result = run(STRATEGIES[name](), grid, rounds=6, **{"local-epochs": 3})
    assert grid.errors == []
    loss = loss_in_pytorch(result.arrays)
    assert loss < 0.5  # from about log(3)
    assert sorted(result.evaluate_metrics_clientapp) == [1, 2, 3, 4, 5, 6]


def average_in_pytorch(nodes, steps=1, mu=0):
    total = {}
    for node in nodes:
        net, (x, labels) = models.convolutional().in_torch(), shard(node)
        optimizer = torch.optim.SGD(net.parameters(), 0.1)
        for _ in range(steps):
            optimizer.zero_grad()
            pairs = zip(
                net.parameters(), models.convolutional().in_torch().parameters(), strict=True
            )
            distance = sum((weight - anchor).square().sum() for weight, anchor in pairs)
            (F.cross_entropy(net(x), labels) + mu / 2 * distance).backward()
            optimizer.step()
        share = (node + 1) / sum(other + 1 for other in nodes)
        for name, value in net.state_dict().items():
            total[name] = total.get(name, 0) + share * value.numpy()
    return total


def assert_close(arrays, expected):
    for actual, wanted in zip(arrays, expected.values(), strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5)


def test_fedavg_weighs_devices_by_their_data_and_leaves_out_one_with_none():
    grid = Grid(make_app(lambda context: [shard(context.node_id)] * (context.node_id != 1)), NODES)
    result = run(stock.FedAvg(), grid, rounds=1)
    assert [str(error) for error in grid.errors] == 2 * ["this device has no batches"]
    assert_close(values(result.arrays).values(), average_in_pytorch([0, 2]))


@pytest.mark.parametrize(
    ("strategy", "options"), [(legacy.FedAvg, {}), (legacy.FedProx, {"proximal_mu": 2.0})]
)
def test_a_strategy_of_the_older_api_is_served(strategy, options):
    grid, clients = Grid(make_app(), NODES), SimpleClientManager()
    for node in range(NODES):
        clients.register(GridClientProxy(node, grid, run_id=1))
    chosen = strategy(on_fit_config_fn=lambda _: {"lr": 0.1, "local-epochs": 2}, **options)
    server = Server(client_manager=clients, strategy=chosen)
    history, _ = server.fit(num_rounds=1, timeout=None)  # It gets the first weights from a device.
    assert grid.errors == []
    expected = average_in_pytorch(range(NODES), steps=2, mu=options.get("proximal_mu", 0))
    assert_close(parameters_to_ndarrays(server.parameters), expected)
    assert history.losses_distributed[0][1] < 1
