import pytest
import torch

pytest.register_assert_rewrite("commands")


@pytest.fixture(scope="session")
def xor_model(tmp_path_factory):
    """Takes [batch, 2] and gives two logits."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
    shapes = ({0: torch.export.Dim("batch")},)
    path = tmp_path_factory.mktemp("model") / "xor.pt2"
    torch.export.save(torch.export.export(model, (torch.zeros(4, 2),), dynamic_shapes=shapes), path)
    return path
