"""Checks that need the executorch package. `./dev check executorch` runs them."""

import penlight
import pytest
import torch
import torchvision
from executorch.extension.pybindings.portable_lib import _load_for_executorch
from executorch.extension.training.examples.CIFAR.export import export_model_combined
from executorch.extension.training.examples.CIFAR.model import CIFAR10Model, ModelWithLoss
from executorch.extension.training.examples.XOR.export_model import _export_model
from pte_cases import CASES, paths
from pte_checks import arrays, assert_close, assert_gradients, assert_outputs, trainable
from pte_export import lower, save
from test_ptd import EXTERNAL, trained


def load_program(program, folder, kind=penlight.TrainingModule):
    save(program, folder / "model.pte")
    return kind.load(folder / "model.pte", folder.glob("*.ptd"))


@pytest.mark.parametrize("external", [False, True])
def test_executorchs_xor_example_learns(external, tmp_path):
    torch.manual_seed(0)
    module = load_program(_export_model(external), tmp_path)
    optimizer = penlight.SGD(module.named_parameters(), lr=0.5)
    points = [(a, b) for a in (0, 1) for b in (0, 1)]
    rows = [arrays([torch.tensor([[a, b]]).float(), torch.tensor([a ^ b])]) for a, b in points]
    for step in range(5000):
        module.step(optimizer, *rows[step % 4])
    assert max(module.forward(*row)[0] for row in rows) < 0.01


@pytest.mark.parametrize("external", [False, True])
def test_executorchs_cifar_example_has_pytorchs_gradients_and_learns(external, tmp_path):
    torch.manual_seed(0)
    net, inputs = CIFAR10Model(), (torch.randn(4, 3, 32, 32), torch.tensor([3, 1, 4, 9]))
    model = ModelWithLoss(net, torch.nn.CrossEntropyLoss())

    # Dropout draws other numbers than PyTorch's, so gradients are compared without it.
    module = load_program(export_model_combined(net.eval(), *inputs, external), tmp_path)
    model(*inputs)[0].backward()
    module.forward_backward(*arrays(inputs))
    assert_gradients(module, trainable(model))
    module.close()

    module = load_program(export_model_combined(net.train(), *inputs, external), tmp_path)
    assert_outputs(module.forward(*arrays(inputs)), model.eval()(*inputs))
    optimizer = penlight.SGD(module.named_parameters(), lr=0.01, momentum=0.9)
    for _ in range(100):
        module.step(optimizer, *arrays(inputs))
    assert module.forward(*arrays(inputs))[0] < 0.05


def test_a_delegated_mobilenet_v2_matches_pytorch(tmp_path):
    torch.manual_seed(0)
    model, x = torchvision.models.mobilenet_v2(), torch.randn(1, 3, 224, 224)
    # With their initial statistics, the norms would let the activations shrink to nothing.
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = 1.0
    with torch.no_grad():
        model(torch.randn(2, 3, 224, 224))
        expected = model.eval()(x)
    program = lower(torch.export.export(model, (x,)), delegated=True)
    assert program.executorch_program.execution_plan[0].delegates
    (found,) = load_program(program, tmp_path, penlight.Module).forward(x.numpy())
    assert expected.std() > 0.01
    assert abs(found - expected.numpy()).max() < 1e-3 * expected.abs().max()


@pytest.mark.parametrize("name", EXTERNAL)
def test_executorch_runs_on_a_ptd_that_we_wrote(name, tmp_path):
    module, inputs = trained(name), CASES[name].inputs()
    module.save_weights(tmp_path / "trained.ptd")
    peer = _load_for_executorch(str(paths(name)[0]), str(tmp_path / "trained.ptd"))
    assert_close(module.forward(*arrays(inputs))[0], peer.forward(inputs)[0])
