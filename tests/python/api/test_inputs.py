"""What a call takes, and what it refuses."""

import subprocess
import sys
import zipfile

import numpy as np
import penlight
import pytest
import torch
from torch import nn

from api import models
from api.checks import assert_close, bits, refused
from api.models import batch_for, classifier, noisy


def unaligned(x):
    return np.frombuffer(b"\0" + x.numpy().tobytes(), np.float32, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "convert",
    [
        torch.Tensor.numpy,
        np.asfortranarray,
        unaligned,
        lambda x: x.clone().requires_grad_(),
        lambda x: x.t().contiguous().t(),
        lambda x: x.numpy().astype(">f4"),
        lambda x: x.numpy()[::-1].copy()[::-1],
        lambda x: np.broadcast_to(x, x.shape),
    ],
)
def test_arrays_are_taken_in_any_layout(convert):
    (x,) = classifier().inputs
    (scores,) = penlight.Module.load(classifier().path).forward(convert(x))
    assert_close(scores, classifier().original(x))


class Named(nn.Module):
    def forward(self, x, *, scale, shift):
        return {"scaled": x * scale, "shifted": x + shift}


def test_keyword_inputs_and_dict_outputs_are_flattened_by_name(tmp_path):
    x, scale, shift = torch.randn(3, 2)
    program = torch.export.export(Named(), (x,), {"shift": shift, "scale": scale})
    torch.export.save(program, tmp_path / "named.pt2")
    module = penlight.Module.load(tmp_path / "named.pt2")
    assert module.input_names == ["x", "shift", "scale"]
    assert module.output_names == ["scaled", "shifted"]
    assert_close(np.stack(module.forward(x, shift, scale)), torch.stack([x * scale, x + shift]))


def test_bad_inputs_change_nothing_and_the_next_call_works():
    module, untouched = (noisy().load(loss="cross_entropy") for _ in range(2))
    optimizer = penlight.AdamW(module.named_parameters())
    x, labels = batch_for(noisy())
    for inputs, message in [
        ((x[:, :2], labels), r"\[8, 2, 6, 6\].*\[\w+, 3, 6, 6\]"),
        ((x[0], labels), r"\[3, 6, 6\].*\[\w+, 3, 6, 6\]"),
        ((x.double(), labels), "float64.*float32"),
        ((x, labels.int()), "int32.*int64"),
        ((x, labels[:5]), r"\[5\].*\[8\]"),
        ((x, torch.full((8,), 3)), "3.*[23]"),
        ((x, torch.full((8,), -1)), "-1"),
        ((x,), "takes 2 inputs.*got 1"),
        ((x, "labels"), "input 1 is str"),
        ((x, None), "input 1 is NoneType"),
    ]:
        with refused(module, penlight.ArgumentError, message):
            module.step(optimizer, *inputs)
    module.step(optimizer, x, labels)
    untouched.step(penlight.AdamW(untouched.named_parameters()), x, labels)
    assert bits(module.state_dict()) == bits(untouched.state_dict())


def test_an_empty_batch_changes_nothing():
    module = classifier().load(loss="cross_entropy")
    with refused(module, penlight.NotFiniteError, "the loss is not finite"):
        module.step(penlight.AdamW(module.named_parameters()), *batch_for(classifier(), 0))


def test_a_static_export_refuses_other_batch_sizes_with_the_remedy():
    module = penlight.Module.load(models.static_classifier().path)
    with pytest.raises(penlight.ArgumentError, match=r"\[3, 4\].*\[8, 4\].*dynamic_shapes"):
        module.forward(torch.zeros(3, 4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "not a loss"),
        ({"loss": "hinge"}, "hinge.*cross_entropy"),
        ({"loss": "mse", "trainable": ["head.*"]}, r"head\.\*"),
        ({"loss": "mse", "input_gradients": ["pixels"]}, "pixels"),
        ({"loss": "mse", "method": "encode"}, "encode.*forward"),
        ({"loss": "mse", "threads": 0}, "threads"),
        ({"loss": "mse", "seed": -1}, "seed"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(penlight.ArgumentError, match=message):
        classifier().load(**options)


def test_a_budget_that_is_too_small_is_an_error():
    with pytest.raises(penlight.OutOfMemoryError, match="budget"):
        classifier().load(loss="cross_entropy", memory_budget=100).forward_backward(
            *batch_for(classifier())
        )


def test_a_call_that_the_budget_refuses_leaves_no_memory_behind():
    batch = batch_for(classifier())

    def plain_step(module):
        return module.prepare_step(penlight.SGD(module.named_parameters()), *batch)

    needed = plain_step(classifier().load(loss="cross_entropy"))
    module = classifier().load(loss="cross_entropy", memory_budget=needed.total)
    adam = penlight.Adam(module.named_parameters())
    with pytest.raises(penlight.OutOfMemoryError):
        module.step(adam, *batch_for(classifier(), 100_000))
    with pytest.raises(penlight.OutOfMemoryError):
        module.forward_backward(*batch_for(classifier(), 100_000))
    after = plain_step(module)
    assert (after.optimizer, after.gradients) == (0, 0)


def test_files_that_are_not_models_are_named(tmp_path):
    whole = classifier().path.read_bytes()
    torch.save(classifier().original.state_dict(), tmp_path / "pickle.pt2")
    (tmp_path / "empty.pt2").touch()
    (tmp_path / "cut.pt2").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "page.pt2").write_text("<!DOCTYPE html><html>Not found</html>")
    (tmp_path / "folder.pt2").mkdir()
    for path in [*tmp_path.iterdir(), tmp_path / "absent.pt2"]:
        with pytest.raises(penlight.FileError, match=path.name):
            penlight.Module.load(path)


def test_a_model_that_was_unzipped_and_zipped_again_loads(tmp_path):
    with zipfile.ZipFile(classifier().path) as archive:
        archive.extractall(tmp_path / "unzipped")
    zipfile.main(["--create", str(tmp_path / "again.pt2"), *map(str, tmp_path.glob("unzipped/*"))])
    (scores,) = penlight.Module.load(tmp_path / "again.pt2").forward(*classifier().inputs)
    assert_close(scores, classifier().original(*classifier().inputs))


class Spectrum(nn.Module):
    def forward(self, x):
        return torch.linalg.eigh(x)[0] + torch.special.airy_ai(x)


@models.static
def unsupported():
    return nn.Sequential(nn.ReLU(), Spectrum()), (torch.eye(2),)


def test_loading_names_every_missing_operator_and_its_place():
    with pytest.raises(penlight.UnsupportedError) as error:
        penlight.Module.load(unsupported().path)
    for words in ["linalg_eigh", "special_airy_ai", "in 1 (test_inputs.py:"]:
        assert words in str(error.value)


def test_the_package_trains_without_importing_torch():
    script = f"""
import sys, numpy, penlight
module = penlight.TrainingModule.load({str(models.dot().path)!r})
module.step(penlight.SGD(module.named_parameters(), lr=1), numpy.ones(3, "float32"))
print(module.state_dict()["weight"].tolist(), "torch" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "[0.0, 1.0, 2.0] False\n"
