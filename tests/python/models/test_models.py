"""Small models of well-known kinds train as in PyTorch, at sizes other than the exported ones."""

import pytest
import torch

from . import agreement, layers
from .listed import MODELS


@pytest.mark.parametrize("route", ["torch", "penlight"])
@pytest.mark.parametrize("name", MODELS)
def test_loss_gradients_and_buffers_agree(name, route, tmp_path):
    torch.manual_seed(0)
    measures = agreement.measure_route(MODELS[name](False), route, tmp_path / "model.pt2")
    assert {kind: found for kind, found in measures.items() if not found.agrees()} == {}


@pytest.mark.filterwarnings("ignore:The tensor attribute")
@pytest.mark.parametrize("build", [layers.reparametrised, layers.generator, layers.vq_vae])
def test_layers_that_write_to_their_buffers_agree(build, tmp_path):
    torch.manual_seed(0)
    measures = agreement.measure_route(build(False), "penlight", tmp_path / "model.pt2")
    assert {kind: found for kind, found in measures.items() if not found.agrees()} == {}
