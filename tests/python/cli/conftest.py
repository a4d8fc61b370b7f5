import numpy as np
import pytest
import torch


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data():
    """data.npz: 21 samples for the classifiers, so that batches of 8 leave a short one."""
    x = torch.randn(21, 4, generator=torch.Generator().manual_seed(0))
    labels = x[:, :3].argmax(1)
    np.savez("data.npz", input=x, target=labels)
    return x, labels
