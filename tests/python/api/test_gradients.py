import numpy as np
import penlight
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from api import models
from api.checks import assert_all_close, assert_close, bits, gradients_of, refused
from api.models import batch_for, classifier, convolutional

WORKLOADS = pytest.mark.parametrize("workload", [models.xor, models.mlp, models.mnist_cnn])


@WORKLOADS
@pytest.mark.parametrize("threads", [1, 3])
def test_gradients_match_pytorch(workload, threads):
    model, module = workload().in_torch(), workload().load(threads=threads)
    expected = model(*workload().inputs)
    expected.backward()
    assert_close(module.forward_backward(*workload().inputs)[0], expected)
    assert_all_close(module.named_gradients(), gradients_of(model), 1e-4)


@WORKLOADS
@pytest.mark.parametrize(
    ("name", "settings"), [("SGD", {"lr": 0.01, "momentum": 0.9}), ("AdamW", {"lr": 1e-3})]
)
def test_twenty_steps_follow_pytorch(workload, name, settings):
    model, module = workload().in_torch(), workload().load()
    theirs = getattr(torch.optim, name)(model.parameters(), **settings)
    ours = getattr(penlight, name)(module.named_parameters(), **settings)
    for _ in range(20):
        theirs.zero_grad()
        expected = model(*workload().inputs)
        expected.backward()
        theirs.step()
        assert_close(module.step(ours, *workload().inputs)[0], expected, 1e-3)


LABELS = torch.tensor([0, 2, 1, 1, 0, 2, 2, 0])
FRACTIONS = torch.linspace(0, 1, 24).view(8, 3)


@pytest.mark.parametrize(
    ("loss", "function", "target"),
    [
        ("cross_entropy", F.cross_entropy, LABELS),
        ("cross_entropy", F.cross_entropy, torch.where(LABELS == 1, -100, LABELS)),
        ("cross_entropy", F.cross_entropy, FRACTIONS.softmax(1)),
        ("nll", F.nll_loss, LABELS),
        ("mse", F.mse_loss, FRACTIONS),
        ("l1", F.l1_loss, FRACTIONS),
        ("bce_with_logits", F.binary_cross_entropy_with_logits, FRACTIONS),
    ],
)
def test_each_loss_matches_pytorch(loss, function, target):
    model, module = classifier().in_torch(), classifier().load(loss=loss)
    (x,) = classifier().inputs
    expected = function(model(x), target)
    expected.backward()
    value, scores = module.forward_backward(x, target)
    assert_close(value, expected)
    assert_close(scores, model(x))
    assert_all_close(module.named_gradients(), gradients_of(model))
    assert_close(module.forward(x, target)[0], expected)


def test_one_export_serves_every_batch_size():
    model, module = convolutional().in_torch(), convolutional().load(loss="cross_entropy")
    for seed, size in enumerate([8, 8, 3, 1]):
        x, labels = batch_for(convolutional(), size, seed)
        model.zero_grad()
        expected = F.cross_entropy(model(x), labels)
        expected.backward()
        assert_close(module.forward_backward(x, labels)[0], expected)
        assert_all_close(module.named_gradients(), gradients_of(model), 1e-4)
    assert_all_close(module.state_dict(), model.state_dict())


def test_accumulation_sums_until_a_call_without_it():
    model, module = convolutional().in_torch(), convolutional().load(loss="cross_entropy")
    for seed, (size, accumulate) in enumerate([(8, True), (3, True), (8, False), (8, True)]):
        x, labels = batch_for(convolutional(), size, seed)
        if not accumulate:
            model.zero_grad()
        F.cross_entropy(model(x), labels).backward()
        module.forward_backward(x, labels, accumulate=accumulate)
        assert_all_close(module.named_gradients(), gradients_of(model), 1e-4)


def test_zero_grad_starts_the_sum_again():
    module = models.dot().load()
    module.forward_backward(np.float32([5, 5, 5]))
    module.zero_grad()
    assert module.named_gradients() == {}
    module.forward_backward(np.float32([1, 2, 4]), accumulate=True)
    assert module.named_gradients()["weight"].numpy().tolist() == [1, 2, 4]


def test_a_failed_call_leaves_the_sum_as_it_was():
    module = classifier().load(loss="cross_entropy")
    x, labels = batch_for(classifier())
    module.forward_backward(x, labels)
    before = bits(module.named_gradients())
    with refused(module, penlight.NotFiniteError, "not finite"):
        module.forward_backward(x * torch.nan, labels, accumulate=True)
    assert bits(module.named_gradients()) == before


def test_frozen_weights_still_give_the_input_a_gradient():
    module = models.dot().load(trainable=[], input_gradients="x")
    module.forward_backward(np.float32([7, 8, 9]))
    assert module.named_parameters() == {}
    assert module.input_gradients()["x"].tolist() == [1, 2, 3]


def test_input_gradients_come_in_pytorch_order_after_a_step():
    model = convolutional().in_torch()
    module = convolutional().load(loss="cross_entropy", input_gradients=["input"])
    x, labels = batch_for(convolutional())
    module.step(penlight.SGD(module.named_parameters(), lr=1), x, labels)
    F.cross_entropy(model(x.requires_grad_()), labels).backward()
    assert_close(module.input_gradients()["input"], x.grad, 1e-4)


def test_only_the_trainable_set_changes():
    model = classifier().in_torch()
    module = classifier().load(loss="cross_entropy", trainable=["2.*"])
    assert list(module.named_parameters()) == ["2.weight", "2.bias"]
    x, labels = batch_for(classifier())
    module.step(penlight.SGD(module.named_parameters(), lr=0.5), x, labels)
    F.cross_entropy(model(x), labels).backward()
    torch.optim.SGD(model[2].parameters(), lr=0.5).step()
    assert_all_close(module.state_dict(), model.state_dict())
    assert list(module.state_dict(changing_only=True)) == ["2.weight", "2.bias"]


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen = nn.Linear(2, 2).requires_grad_(False)
        self.used = nn.Linear(2, 1, bias=False)
        self.unused = nn.Linear(2, 1, bias=False)

    def forward(self, x):
        return self.used(self.frozen(x)).sum()


@models.static
def branches():
    return Branches(), (torch.randn(3, 2),)


def test_a_parameter_that_the_loss_does_not_reach_has_no_gradient_and_no_decay():
    module = branches().load()
    assert list(module.named_parameters()) == ["used.weight", "unused.weight"]
    module.forward_backward(*branches().inputs)
    assert list(module.named_gradients()) == ["used.weight"]
    module.step(penlight.AdamW(module.named_parameters(), lr=0.1), *branches().inputs)
    assert_close(module.state_dict()["unused.weight"], branches().original.unused.weight, 0)


def test_a_pattern_thaws_what_was_exported_frozen():
    model, module = branches().in_torch(), branches().load(trainable=["*"])
    model.requires_grad_()(*branches().inputs).backward()
    module.forward_backward(*branches().inputs)
    assert_all_close(module.named_gradients(), gradients_of(model))


@models.static
def pooled():
    weight = torch.arange(16.0).view(1, 1, 4, 4)
    return models.Formula(lambda w, x: F.max_pool2d(w, 2).sum() * x, weight), (torch.tensor(1.0),)


def test_pooling_gradients_hold_no_stale_memory():
    module = pooled().load()
    for _ in range(3):
        module.forward_backward(*pooled().inputs)
        gradient = module.named_gradients()["weight"].numpy().ravel()
        assert gradient.tolist() == [float(i in (5, 7, 13, 15)) for i in range(16)]


@models.saved
def tied():
    model = nn.Sequential(nn.Embedding(5, 4), nn.Tanh(), nn.Linear(4, 5, bias=False))
    model[2].weight = model[0].weight
    return model, (torch.tensor([0, 3, 3, 1]),)


def test_tied_weights_are_one_tensor_with_one_update():
    model, module = tied().in_torch(), tied().load(loss="cross_entropy")
    batch = (*tied().inputs, torch.tensor([3, 3, 1, 4]))
    F.cross_entropy(model(batch[0]), batch[1]).backward()
    module.forward_backward(*batch)
    assert_all_close(module.named_gradients(), gradients_of(model))
    torch.optim.SGD(model.parameters(), lr=0.5).step()
    penlight.SGD(module.named_parameters(), lr=0.5).step(module.named_gradients())
    assert list(module.named_parameters()) == ["0.weight"]
    assert_all_close(module.state_dict(), model.state_dict())
