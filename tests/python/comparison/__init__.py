"""Compares Penlight's values, gradients and buffers with eager PyTorch's.

`assert_matches_torch(torch.matmul, (2, 3), (3, 4))` is a whole test. `recording` needs PyTorch and
`replay` needs Penlight, so that a slow recording can be kept on disk and replayed many times.
"""

import tempfile
from pathlib import Path

from comparison.replay import TOLERANCE, replay


def assert_matches_torch(function, *inputs, tolerance=TOLERANCE, in_double=False):
    """`function`, or a module, returns any nest of tensors.

    An input is a tensor, or a shape that stands for seeded normal numbers. Gradients are compared
    for those shapes, for tensors that require one, and for a module's parameters.
    """
    from comparison.recording import record, with_tensors

    with tempfile.TemporaryDirectory() as folder:
        record(function, with_tensors(inputs), Path(folder), in_double)
        replay(Path(folder), tolerance)


def rows(table):
    """Parametrises `test(row)` over {name: (function, input, ...)}."""
    import pytest

    return pytest.mark.parametrize("row", table.values(), ids=table.keys())
