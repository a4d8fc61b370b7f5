"""Modes, and weights on their way in and out."""

import numpy as np
import penlight
import pytest
import safetensors.torch
import torch
from torch import nn

from api import models
from api.checks import assert_all_close, assert_close, bits, refused
from api.models import batch_for, classifier, convolutional, noisy


def trained(model, steps=2, **options):
    module = model.load(loss="cross_entropy", **options)
    optimizer = penlight.SGD(module.named_parameters(), lr=0.1)
    for seed in range(steps):
        module.step(optimizer, *batch_for(model, seed=seed))
    return module


def test_forward_is_eval_mode_on_the_live_weights(tmp_path):
    (x,) = noisy().inputs
    model, module = noisy().in_torch().eval(), noisy().load(loss="cross_entropy")
    optimizer = penlight.SGD(module.named_parameters(), lr=0.1)
    for _ in range(3):
        module.save_weights(tmp_path / "weights.safetensors")
        model.load_state_dict(safetensors.torch.load_file(tmp_path / "weights.safetensors"))
        assert_close(module.forward(x)[0], model(x))
        assert_all_close(module.state_dict(), model.state_dict(), 0)
        module.step(optimizer, *batch_for(noisy()))
    assert not torch.equal(model[0].weight, noisy().original[0].weight)


def test_a_plain_module_runs_in_eval_mode():
    (scores,) = penlight.Module.load(noisy().path).forward(*noisy().inputs)
    assert_close(scores, noisy().in_torch().eval()(*noisy().inputs))


@models.saved
def batch_norm():
    return nn.BatchNorm1d(1), (torch.tensor([[1.0], [2.0], [3.0], [4.0]]),)


def test_running_statistics_move_once_and_are_kept(tmp_path):
    (x,) = batch_norm().inputs
    module = batch_norm().load(loss="mse")
    module.step(penlight.SGD(module.named_parameters(), lr=0), x, x)
    module.forward(x)
    module.save_weights(tmp_path / "weights.safetensors")
    for holder in [
        module,
        penlight.Module.load(batch_norm().path, tmp_path / "weights.safetensors"),
    ]:
        assert_close(holder.forward(x)[0], (x - 0.25) / (1.066667 + 1e-5) ** 0.5)
        state = holder.state_dict()
        assert state["running_mean"] == pytest.approx([0.25])
        assert state["running_var"] == pytest.approx([1.066667])
        assert state["num_batches_tracked"] == 1


@models.saved
def dropout():
    model = models.Formula(lambda weight, x: nn.functional.dropout(weight * x, 0.25), 1.0)
    return model, (torch.ones(100, 100),)


def test_dropout_masks_follow_the_seed_and_change_with_each_call():
    (x,) = dropout().inputs

    def masks(**options):
        module = dropout().load(loss="l1", **options)
        results = [module.forward_backward(x, 0 * x) for _ in range(2)]
        assert_close(module.named_gradients()["weight"], results[1][0])
        return [output for _, output in results]

    first, second = masks(seed=1, threads=1)
    assert np.unique(first) == pytest.approx([0, 4 / 3])
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.25**2, abs=0.01)
    assert np.array_equal(masks(seed=1, threads=3), [first, second])
    assert not np.array_equal(masks(seed=2)[0], first)


def test_the_same_seed_gives_the_same_bits():
    first, second = (trained(noisy(), seed=7, threads=2) for _ in range(2))
    assert bits(first.state_dict()) == bits(second.state_dict())


def test_outputs_and_state_dicts_are_copies():
    module = classifier().load(loss="cross_entropy")
    x, _ = batch_for(classifier())
    first = module.forward(x)[0]
    expected = first.copy()
    for array in [*module.state_dict().values(), np.asarray(module.named_parameters()["0.bias"])]:
        array[...] = 0
    for _ in range(20):
        module.forward(-x)
    assert np.array_equal(module.forward(x)[0], expected)
    module.close()
    assert np.array_equal(first, expected)


@pytest.mark.parametrize("trainable", [["*"], ["4.*"]])
def test_new_weights_reach_plans_that_are_already_compiled(trainable):
    module = convolutional().load(loss="cross_entropy", trainable=trainable)
    (x,) = convolutional().inputs
    module.forward(x)
    source = trained(convolutional())
    module.load_state_dict(source.state_dict())
    assert_close(module.forward(x)[0], source.forward(x)[0])
    assert bits(module.state_dict()) == bits(source.state_dict())


def test_a_module_may_replace_the_file_that_its_weights_came_from(tmp_path):
    path = tmp_path / "weights.safetensors"
    trained(classifier()).save_weights(path)
    module = trained(classifier(), data_path=path, trainable="2.*")
    before = bits(module.state_dict())
    module.save_weights(path)
    assert bits(module.state_dict()) == before == bits(safetensors.torch.load_file(path))


def test_changing_only_leaves_out_frozen_weights(tmp_path):
    path = tmp_path / "head.safetensors"
    source = trained(convolutional(), trainable="4.*")
    source.save_weights(path, changing_only=True)
    assert "0.weight" not in safetensors.torch.load_file(path)
    module = penlight.Module.load(convolutional().path)
    with refused(module, penlight.Error, "0.weight"):
        module.load_weights(path)
    module.load_weights(path, strict=False)
    assert bits(module.state_dict()) == bits(source.state_dict())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"2.bias": torch.zeros(4)}, r"'2.bias'.*\[4\].*\[3\]"),
        ({"2.bias": torch.zeros(3, dtype=torch.int64)}, "'2.bias'.*int64"),
        ({"3.bias": torch.zeros(3)}, "3.bias"),
        ({"2.bias": None}, "2.bias"),
    ],
)
def test_weights_load_whole_or_not_at_all(change, message, tmp_path):
    module = classifier().load(loss="cross_entropy")
    zeros = {name: 0 * tensor for name, tensor in classifier().original.state_dict().items()}
    tensors = {name: tensor for name, tensor in (zeros | change).items() if tensor is not None}
    with refused(module, penlight.ArgumentError, message):
        module.load_state_dict(tensors)
    safetensors.torch.save_file(tensors, tmp_path / "bad.safetensors")
    with refused(module, penlight.Error, f"bad.safetensors.*{message}"):
        module.load_weights(tmp_path / "bad.safetensors")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_weights_of_another_float_type_are_converted(dtype):
    module = convolutional().load(loss="cross_entropy")
    model = convolutional().in_torch().to(dtype)
    module.load_state_dict(model.state_dict())
    assert_all_close(module.state_dict(), model.float().state_dict(), 0)
