"""Models from PT2E's real flow, in each kind of file. export_models.py made them."""

from pathlib import Path

import numpy as np
import pytest

from quantization.layers import kernels_of, run

KEPT = Path(__file__).parents[2] / "data" / "quantization"


@pytest.mark.parametrize("suffix", [".pt2", ".pte", "_xnnpack.pte"])
@pytest.mark.parametrize("name", ["images", "vectors", "dynamic"])
def test_a_file_runs_on_integer_kernels(name, suffix):
    path = KEPT / (name + suffix)
    with np.load(KEPT / f"{name}.npz") as kept:
        # A delegate has its biases rounded, so it is a slightly different model.
        expected = kept["xnnpack" if "xnnpack" in suffix else "torch"]
        (actual,) = run(path, [kept["input"]])
    step = np.ptp(np.append(expected, 0)) / 255
    np.testing.assert_allclose(actual, expected, atol=1e-5 if name == "dynamic" else 1.05 * step)

    kernels = kernels_of(path)
    assert "integer_convolution" in kernels
    assert not {"convolution", "matmul", "max_pool"} & kernels.keys()
