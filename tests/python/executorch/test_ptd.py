"""Weights outside the program."""

import numpy as np
import penlight
import pytest
from pte_cases import CASES, paths
from pte_checks import arrays, load

EXTERNAL = [name for name, case in CASES.items() if case.external]


def trained(name):
    case = CASES[name]
    module = load(name, loss=None if case.classes else "cross_entropy")
    labels = [] if case.classes else [np.zeros(case.shape[0], np.int64)]
    module.step(penlight.SGD(module.named_parameters(), lr=0.5), *arrays(case.inputs()), *labels)
    return module


@pytest.mark.parametrize("changing_only", [False, True])
@pytest.mark.parametrize("name", EXTERNAL)
def test_a_saved_ptd_alone_supplies_the_program(name, changing_only, tmp_path):
    module, inputs = trained(name), arrays(CASES[name].inputs())
    module.save_weights(tmp_path / "trained.ptd", changing_only=changing_only)
    reloaded = penlight.Module.load(paths(name)[0], tmp_path / "trained.ptd")
    np.testing.assert_equal(reloaded.state_dict(), module.state_dict())
    assert not np.allclose(
        reloaded.forward(*inputs)[0], load(name, penlight.Module).forward(*inputs)[0]
    )


@pytest.mark.parametrize("suffix", [".ptd", ".safetensors"])
@pytest.mark.parametrize("name", [*EXTERNAL, "xor", "convnet"])
def test_saved_weights_load_into_a_running_module(name, suffix, tmp_path):
    module, path = trained(name), tmp_path / f"trained{suffix}"
    module.save_weights(path)
    fresh = load(name, penlight.Module)
    fresh.load_weights(path)
    np.testing.assert_equal(fresh.state_dict(), module.state_dict())


@pytest.mark.parametrize("name", ["xor", "xor_ext"])
def test_safetensors_can_stand_in_for_a_ptd(name, tmp_path):
    module = trained(name)
    module.save_weights(tmp_path / "trained.safetensors")
    reloaded = penlight.Module.load(paths(name)[0], tmp_path / "trained.safetensors")
    np.testing.assert_equal(reloaded.state_dict(), module.state_dict())


def test_a_missing_ptd_is_asked_for():
    with pytest.raises(ValueError, match=r"'net.linear.weight' outside itself.*needs the \.ptd"):
        penlight.Module.load(paths("xor_ext")[0])


def test_the_ptd_of_another_program_is_refused():
    with pytest.raises(penlight.FileError, match="none of its tensors is a weight of"):
        penlight.Module.load(paths("xor_ext")[0], paths("channels_last_ext")[1])
