"""One device's replies, beside PyTorch's arithmetic."""

import subprocess
import sys

import numpy as np
import penlight
import pytest
import torch
import torch.nn.functional as F
from flwr.app import Array
from penlight.federated import client_app, get_arrays, set_arrays

from api import models
from federated.local import ask, record, values

LOSS = {"loss": "cross_entropy", "threads": 1}


def batches_for(model):
    return [models.batch_for(model, 8, seed=1), models.batch_for(model, 3, seed=2)]


def app_for(model, **options):
    batches = batches_for(model)
    return client_app(model.path, lambda _: batches, lambda _: batches, **LOSS, **options)


def start_of(model, **options):
    return get_arrays(model.load(**LOSS, **options))


def assert_weights_match(arrays, net):
    assert list(arrays) == list(net.state_dict())
    for name, value in values(arrays).items():
        np.testing.assert_allclose(value, net.state_dict()[name], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("mu", [0.0, 2.0])
def test_a_round_trains_the_servers_weights_as_pytorch_does(mu):
    model = models.convolutional()
    net = model.in_torch()
    with torch.no_grad():
        net[4].weight *= 2
    sent = record({name: value.numpy().copy() for name, value in net.state_dict().items()})
    config = {"lr": 0.1, "momentum": 0.5, "weight-decay": 0.01, "proximal-mu": mu}
    reply = ask(app_for(model), sent, config, **{"lr": 7.0, "local-epochs": 2})

    anchors = [weight.detach().clone() for weight in net.parameters()]
    optimizer = torch.optim.SGD(net.parameters(), 0.1, momentum=0.5, weight_decay=0.01)
    losses = []
    for x, labels in 2 * batches_for(model):
        optimizer.zero_grad()
        losses.append(F.cross_entropy(net(x), labels))
        distance = sum(
            (w - a).square().sum() for w, a in zip(net.parameters(), anchors, strict=True)
        )
        (losses[-1] + mu / 2 * distance).backward()
        optimizer.step()
    assert_weights_match(reply["arrays"], net)
    last_epoch = (8 * losses[2] + 3 * losses[3]).item() / 11
    expected = {"train_loss": pytest.approx(last_epoch, rel=1e-4), "num-examples": 11}
    assert dict(reply["metrics"]) == expected


def test_the_callers_optimizer_gets_the_rounds_config():
    model = models.classifier()
    app = app_for(model, optimizer=lambda weights, config: penlight.Adam(weights, config["step"]))
    reply = ask(app, start_of(model), {"step": 0.05})
    net = model.in_torch()
    optimizer = torch.optim.Adam(net.parameters(), 0.05)
    for x, labels in batches_for(model):
        optimizer.zero_grad()
        F.cross_entropy(net(x), labels).backward()
        optimizer.step()
    assert_weights_match(reply["arrays"], net)


def test_evaluation_is_in_eval_mode_and_weighs_batches_by_size():
    model = models.noisy()
    app = app_for(model, metrics=lambda outputs, batch: {"score": outputs[1].mean()})
    reply = ask(app, start_of(model), kind="evaluate")
    x, labels = map(torch.cat, zip(*batches_for(model), strict=True))
    scores = model.in_torch().eval()(x)
    expected = {"eval_loss": F.cross_entropy(scores, labels).item(), "score": scores.mean().item()}
    assert dict(reply["metrics"]) == pytest.approx(expected | {"num-examples": 11}, abs=1e-5)
    assert not reply.array_records


def test_only_what_changes_travels_and_in_the_servers_order():
    model = models.convolutional()
    start = values(start_of(model, trainable="4.*"))
    buffers = ["1.running_mean", "1.running_var", "1.num_batches_tracked"]
    assert list(start) == [*buffers, "4.weight", "4.bias"]
    reply = ask(app_for(model, trainable="4.*"), record(dict(reversed(start.items()))))
    assert list(reply["arrays"]) == list(reversed(start))


@models.saved
def tied():
    layer = torch.nn.Linear(3, 3)
    return torch.nn.Sequential(layer, torch.nn.Tanh(), layer), (torch.randn(8, 3),)


def test_a_tied_weight_travels_once():
    reply = ask(app_for(tied()), start_of(tied()))
    assert len(reply["arrays"]) == 2
    module = tied().load(**LOSS)
    set_arrays(module, reply["arrays"])
    (weight,) = (value for name, value in values(reply["arrays"]).items() if "weight" in name)
    for name in ("0.weight", "2.weight"):
        np.testing.assert_array_equal(module.state_dict()[name], weight)


@pytest.mark.parametrize(("sent", "kept"), [(6.999, 7), (2.2, 2), (1e30, 2**53)])
def test_aggregated_buffers_become_valid_again(sent, kept):
    module = models.convolutional().load(**LOSS)
    changes = {"1.num_batches_tracked": np.array(sent), "1.running_var": np.array([-1.0, 0, 1, 2])}
    set_arrays(module, record(values(get_arrays(module)) | changes))
    assert module.state_dict()["1.num_batches_tracked"] == kept
    assert module.state_dict()["1.running_var"].tolist() == [0, 0, 1, 2]


def test_dropout_differs_between_rounds_unless_seeded():
    model = models.noisy()
    for options, count in [({}, 2), ({"seed": 3}, 1)]:
        app = app_for(model, **options)
        assert len({ask(app, start_of(model))["arrays"]["5.weight"].data for _ in "ab"}) == count


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"2.bias": None}, "missing: '2.bias'"),
        ({"0.bias": Array(np.zeros(8))}, "frozen, tied or unknown: '0.bias'"),
        ({"2.bias": Array(np.zeros(4))}, r"'2.bias' has shape \[4\]"),
        ({"2.bias": Array(np.array([0, np.nan, 0]))}, "'2.bias' has an infinite or NaN"),
        ({"2.bias": Array(np.full(3, 1e300))}, "'2.bias' has an infinite or NaN"),
        ({"2.bias": Array(np.array(["a", "b", "c"]))}, "expected real numbers"),
        ({"2.bias": Array("float32", (3,), "numpy.ndarray", b"")}, "cannot be read"),
    ],
)
def test_bad_arrays_are_refused_and_change_nothing(change, message):
    module = models.classifier().load(**LOSS, trainable="2.*")
    before = get_arrays(module)
    arrays = record({name: value + 1 for name, value in values(before).items()})
    for name, array in change.items():
        if array is None:
            del arrays[name]
        else:
            arrays[name] = array
    with pytest.raises(penlight.Error, match=message):
        set_arrays(module, arrays)
    np.testing.assert_equal(values(get_arrays(module)), values(before))


@pytest.mark.parametrize("config", [{"lr": "fast"}, {"local-epochs": 0}, {"proximal-mu": -1.0}])
def test_a_bad_config_is_refused(config):
    with pytest.raises(penlight.ArgumentError, match=next(iter(config))):
        ask(app_for(models.classifier()), start_of(models.classifier()), config)


@pytest.mark.parametrize("kind", ["train", "evaluate"])
@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "no batches"),
        ([(np.zeros((0, 4), np.float32), np.zeros(0, np.int64))], "no batches"),
        ([np.zeros((2, 4), np.float32)], "must be a tuple"),
        ([(np.zeros((1, 4), np.float32),)], "target"),
        ([(np.full((1, 4), np.nan, np.float32), np.zeros(1, np.int64))], "nan|not finite"),
    ],
)
def test_bad_data_gives_no_reply(kind, batches, message):
    model = models.classifier()
    app = client_app(model.path, lambda _: batches, lambda _: batches, **LOSS)
    with pytest.raises(penlight.Error, match=message):
        ask(app, start_of(model), kind=kind)


def test_a_device_evaluates_only_if_it_was_given_batches_for_that():
    model = models.classifier()
    app = client_app(model.path, lambda _: batches_for(model), **LOSS)
    with pytest.raises(penlight.ArgumentError, match="fraction_evaluate"):
        ask(app, start_of(model), kind="evaluate")


@pytest.mark.parametrize(
    "options",
    [{"los": "mse"}, {"metrics": 1}, {"evaluate_batches": []}, {"clip_and_add_noise": 1.0}]
    + [{"clip_and_add_noise": pair} for pair in [(0, 1), (1, -1), (np.nan, 1), (1, np.inf)]],
)
def test_bad_options_are_refused_before_any_round(options):
    with pytest.raises(penlight.ArgumentError, match=next(iter(options))):
        client_app("model.pt2", lambda _: [], **options)


def test_only_this_subpackage_needs_flower(tmp_path):
    script = """
import sys
sys.path[:] = [path for path in sys.path if not path.endswith("-packages")] + sys.argv[1:]
import penlight
print("imported")
import penlight.federated
"""
    for package in (np, penlight):
        (tmp_path / package.__name__).symlink_to(package.__path__[0])
    run = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert run.stdout == "imported\n"
    assert run.stderr.endswith("needs Flower: pip install 'penlight[federated]'\n")
