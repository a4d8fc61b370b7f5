"""Runs a recording in Penlight, and compares the results."""

import numpy as np

TOLERANCE = 1e-4


def assert_close(actual, expected, name, tolerance=TOLERANCE):
    """Each element must be within `tolerance` of its own size plus a tenth of the largest one's.

    Integers, NaN and infinities must be equal.
    """
    assert_same_type(actual, expected, name)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, err_msg=name)
        return
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1.0)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale / 10, err_msg=name)


def assert_same_type(actual, expected, name):
    found, wanted = (actual.dtype, actual.shape), (expected.dtype, expected.shape)
    assert found == wanted, f"{name} is {found}; PyTorch's is {wanted}"


def assert_same_gradients(actual, expected, tolerance):
    """An absent gradient counts as zero. Where PyTorch's is not finite, any value will do."""
    for name in actual.keys() | expected.keys():
        found = actual[name] if name in actual else np.zeros_like(expected[name])
        wanted = expected[name] if name in expected else np.zeros_like(found)
        assert_same_type(found, wanted, f"gradient of {name}")
        found = np.where(np.isfinite(wanted), found, wanted)
        assert_close(found, wanted, f"gradient of {name}", tolerance)


def replay(folder, tolerance=TOLERANCE, model="model.pt2", defined=True):
    """Returns whether values were compared: of random or undefined outputs, only types are."""
    import penlight

    groups = {"input": {}, "output": {}, "gradient": {}, "buffer": {}}
    with np.load(folder / "expected.npz") as file:
        comparable = defined and not file["random"]
        for key in file.files:
            group, _, name = key.partition("/")
            if name:
                groups[group][name] = file[key]

    module = penlight.TrainingModule.load(folder / model, threads=1, allow_non_finite=True)
    outputs = module.forward_backward(*groups["input"].values())[1:]
    for actual, (name, expected) in zip(outputs, groups["output"].items(), strict=True):
        assert_same_type(actual, expected, f"output {name}")
        if comparable:
            assert_close(actual, expected, f"output {name}", tolerance)
    if comparable:
        gradients = {name: np.asarray(g) for name, g in module.named_gradients().items()}
        assert_same_gradients(gradients, groups["gradient"], tolerance)
        state = module.state_dict()
        for name, expected in groups["buffer"].items():
            assert_close(state[name], expected, name, tolerance)
    return comparable
