"""Random programs give PyTorch's values and gradients, with the passes on and with them off."""

import os

import pytest
from comparison.recording import record, with_tensors
from comparison.replay import replay

from operators.random_graphs import random_program


@pytest.mark.parametrize("seed", range(int(os.environ.get("PENLIGHT_RANDOM_GRAPHS", "40"))))
def test_random_graph_matches_pytorch(seed, tmp_path, monkeypatch):
    function, *shapes = random_program(seed)
    record(function, with_tensors(shapes), tmp_path)
    for setting in ("poison,unoptimized", "poison"):
        monkeypatch.setenv("PENLIGHT_DEBUG", setting)
        assert replay(tmp_path)
