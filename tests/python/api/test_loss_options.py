"""A loss that is chosen at load takes PyTorch's options."""

import penlight
import pytest
import torch
import torch.nn.functional as F

from api.checks import assert_all_close, assert_close, gradients_of
from api.models import batch_for, classifier

FUNCTIONS = {
    "cross_entropy": F.cross_entropy,
    "nll": F.nll_loss,
    "bce_with_logits": F.binary_cross_entropy_with_logits,
}
WEIGHT = torch.tensor([0.2, 3.0, 1.0])
X, LABELS = batch_for(classifier())
SHARES = X[:, :3].softmax(1)


@pytest.mark.parametrize(
    ("loss", "target", "options"),
    [
        ("cross_entropy", LABELS, {"weight": WEIGHT}),
        ("cross_entropy", LABELS, {"label_smoothing": 0.2}),
        ("cross_entropy", LABELS, {"ignore_index": 0}),
        ("cross_entropy", LABELS * 255 % 509, {"ignore_index": 255}),
        ("cross_entropy", LABELS, {"weight": WEIGHT, "label_smoothing": 0.3, "ignore_index": 2}),
        ("cross_entropy", SHARES, {"weight": WEIGHT, "label_smoothing": 0.1}),
        ("nll", LABELS - 1, {"weight": WEIGHT, "ignore_index": -1}),
        ("bce_with_logits", SHARES, {"pos_weight": WEIGHT}),
        ("bce_with_logits", SHARES, {"pos_weight": torch.tensor(4.0), "weight": WEIGHT}),
    ],
)
def test_the_loss_and_its_gradients_are_pytorchs(loss, target, options):
    model, module = classifier().in_torch(), classifier().load(loss=loss, **options)
    expected = FUNCTIONS[loss](model(X), target, **options)
    expected.backward()
    assert_close(module.forward(X, target)[0], expected)
    assert_close(module.forward_backward(X, target)[0], expected)
    assert_all_close(module.named_gradients(), gradients_of(model))


@pytest.mark.parametrize(
    ("loss", "options", "message"),
    [
        ("cross_entropy", {"weight": [1, 2]}, "2 weights.*3 classes"),
        ("cross_entropy", {"weight": [1]}, "1 weights.*3 classes"),
        ("cross_entropy", {"weight": []}, "at least one number"),
        ("cross_entropy", {"weight": [1, -1, 1]}, "a weight is -1"),
        ("cross_entropy", {"weight": [1, float("nan"), 1]}, "a weight is nan"),
        ("cross_entropy", {"weight": [[1, 2, 3]]}, "each of weight"),
        ("cross_entropy", {"label_smoothing": 1.5}, "from 0 to 1"),
        ("cross_entropy", {"pos_weight": 2}, "only of the loss bce_with_logits"),
        ("nll", {"label_smoothing": 0.1}, "only of the loss cross_entropy"),
        ("mse", {"weight": [1, 2, 3]}, "weight is an option only of"),
        ("bce_with_logits", {"ignore_index": 0}, "only of the loss cross_entropy or nll"),
        (None, {"label_smoothing": 0.1}, "only of the loss cross_entropy"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(loss, options, message):
    with pytest.raises(penlight.ArgumentError, match=message):
        classifier().load(loss=loss, **options)


def test_only_the_named_label_is_ignored():
    module = classifier().load(loss="cross_entropy", ignore_index=1)
    with pytest.raises(penlight.ArgumentError, match="the label -100 is out of range"):
        module.forward_backward(X, torch.full((8,), -100))
    with pytest.raises(penlight.ArgumentError, match="not of probabilities"):
        module.forward_backward(X, SHARES)
