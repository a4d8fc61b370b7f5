"""A step on a table costs the rows that it reads, and gives PyTorch's values."""

import sys
from pathlib import Path

import numpy as np
import penlight
import pytest
import torch
from torch import nn

from api.checks import assert_all_close, assert_close, bits, gradients_of, refused
from api.models import saved

ROWS = 400


class Ratings(nn.Module):
    """One table is read twice, one has padding, one is small, and one is a bag."""

    def __init__(self, sparse):
        super().__init__()
        self.items = nn.Embedding(ROWS, 6, sparse=sparse)
        self.offsets = nn.Embedding(ROWS, 1, padding_idx=3, sparse=sparse)
        self.kinds = nn.Embedding(5, 6, sparse=sparse)
        self.history = nn.EmbeddingBag(ROWS, 6, mode="mean", sparse=sparse)

    def forward(self, ids):
        taste = self.history(ids[:, 2:]) + self.kinds(ids[:, 0] % 5)
        # A row whose gradient is zero has still been read.
        other = self.items(ids[:, 1]) * (ids[:, :1] % 2)
        scores = (taste * (self.items(ids[:, 0]) - other)).sum(1) + self.offsets(ids[:, 0])[:, 0]
        return (scores - 1).square().mean()


def ids_for(seed, size=8):
    """From few rows, so that many repeat."""
    return torch.randint(12, (size, 5), generator=torch.Generator().manual_seed(seed)) * 3


@saved
def dense():
    return Ratings(sparse=False), (ids_for(0),)


@saved
def sparse():
    return Ratings(sparse=True), (ids_for(0),)


def two_calls(module, optimizer, ids):
    module.forward_backward(ids)
    optimizer.step()


def accumulating(module, optimizer, ids):
    module.zero_grad()
    for _ in range(3):
        module.forward_backward(ids, accumulate=True)
    module.clip_grad_norm(norm_of(module) / 3)
    optimizer.step(module.named_gradients())


def norm_of(module):
    return np.sqrt(
        sum(np.square(g).sum() for g in map(np.asarray, module.named_gradients().values()))
    )


@pytest.mark.parametrize("step", [penlight.TrainingModule.step, two_calls, accumulating])
@pytest.mark.parametrize(
    ("saved_model", "name", "settings"),
    [
        (dense, "SGD", {"lr": 0.05}),
        (dense, "SGD", {"lr": 0.05, "momentum": 0.9}),
        (dense, "SGD", {"lr": 0.05, "weight_decay": 0.5}),
        (dense, "Adagrad", {"lr": 0.1, "weight_decay": 0.5}),
        (dense, "Adam", {"lr": 0.1}),
        (sparse, "SGD", {"lr": 0.05, "maximize": True}),
        (sparse, "SGD", {"lr": 0.05, "momentum": 0.9}),
        (sparse, "Adagrad", {"lr": 0.1, "lr_decay": 0.2, "initial_accumulator_value": 0.1}),
        (sparse, "SparseAdam", {"lr": 0.1}),
        (sparse, "SparseAdam", {"lr": 0.1, "betas": (0.5, 0.6), "eps": 0.1, "maximize": True}),
    ],
)
def test_steps_are_pytorchs(saved_model, name, settings, step):
    model, module = saved_model().in_torch(), saved_model().load()
    theirs = getattr(torch.optim, name)(model.parameters(), **settings)
    ours = getattr(penlight, name)(module.named_parameters(), **settings)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    for seed, size in enumerate([8, 3, 8, 1, 300]):
        ids = ids_for(seed, size)
        theirs.zero_grad()
        model(ids).backward()
        theirs.step()
        step(module, ours, ids)
    for name, value in module.state_dict().items():
        change = model.state_dict()[name] - before[name]
        assert_close(value - before[name].numpy(), change, 1e-4, name)


def test_a_sparse_gradient_reads_whole_and_clips_by_its_true_norm():
    model, module = sparse().in_torch(), sparse().load()
    for seed in range(2):
        model(ids_for(seed)).backward()
        module.forward_backward(ids_for(seed), accumulate=True)
    expected = {name: gradient.to_dense() for name, gradient in gradients_of(model).items()}
    assert_all_close(module.named_gradients(), expected)
    norm = torch.cat([gradient.flatten() for gradient in expected.values()]).norm().item()
    assert module.clip_grad_norm(norm / 2) == pytest.approx(norm, rel=1e-5)
    assert_all_close(module.named_gradients(), {n: g / 2 for n, g in expected.items()})


def test_the_optimisers_own_clipping_counts_a_repeated_row_once():
    model, module = dense().in_torch(), dense().load()
    optimizer = penlight.SGD(module.named_parameters(), lr=1.0)
    optimizer.set_max_grad_norm(0.5)
    module.step(optimizer, ids_for(0))
    model(ids_for(0)).backward()
    assert nn.utils.clip_grad_norm_(model.parameters(), 0.5) > 1
    torch.optim.SGD(model.parameters(), lr=1.0).step()
    assert_all_close(module.state_dict(), model.state_dict(), 1e-6)


def test_a_failed_step_puts_the_rows_back():
    module = sparse().load()
    optimizer = penlight.SparseAdam(module.named_parameters())
    module.step(optimizer, ids_for(0))
    weights = module.state_dict()
    weights["offsets.weight"][0] = np.inf
    module.load_state_dict(weights)
    with refused(module, penlight.NotFiniteError, "not finite"):
        module.step(optimizer, torch.zeros(8, 5, dtype=torch.int64))


def test_sparse_adam_refuses_what_has_no_rows():
    with pytest.raises(penlight.ArgumentError, match=r"sparse=True, and 'items\.weight' is not"):
        penlight.SparseAdam(dense().load().named_parameters())
    module = sparse().load()
    optimizer = penlight.SparseAdam(module.named_parameters())
    with refused(module, penlight.ArgumentError, "no gradient of your own"):
        optimizer.step({"kinds.weight": np.ones((5, 6), np.float32)})


@pytest.mark.parametrize("name", ["Adagrad", "SparseAdam"])
def test_a_checkpoint_goes_on_with_the_same_bits(name, tmp_path):
    modules = [sparse().load(), sparse().load()]
    optimizers = [getattr(penlight, name)(m.named_parameters(), lr=0.1) for m in modules]
    modules[0].step(optimizers[0], ids_for(0))
    modules[0].save_checkpoint(tmp_path / "run", optimizers[0])
    modules[1].load_checkpoint(tmp_path / "run", optimizers[1])
    for module, optimizer in zip(modules, optimizers, strict=True):
        module.step(optimizer, ids_for(1))
    assert bits(modules[0].state_dict()) == bits(modules[1].state_dict())


@saved
def large():
    return nn.Embedding(100_000, 32, sparse=True), (torch.arange(8),)


@pytest.mark.parametrize("name", ["SGD", "Adagrad", "SparseAdam"])
def test_no_call_needs_memory_of_the_tables_size(name):
    module = large().load(loss="mse")
    batch = torch.arange(64), torch.ones(64, 32)
    optimizer = getattr(penlight, name)(module.named_parameters())
    for memory in module.prepare_step(optimizer, *batch), module.prepare_forward_backward(*batch):
        assert memory.activations + memory.gradients < 500_000


def open_files():
    return len(list(Path("/proc/self/fd").iterdir()))


def anonymous_bytes():
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith("RssAnon")).split()[1])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_table_stays_in_its_file_and_each_module_writes_its_own_rows():
    contents, descriptors = large().path.read_bytes(), open_files()
    before = anonymous_bytes()
    modules = [large().load(loss="mse") for _ in range(8)]
    optimizer = penlight.SGD(modules[0].named_parameters(), lr=16.0)
    modules[0].step(optimizer, torch.tensor([99_999]), torch.ones(1, 32))
    assert anonymous_bytes() - before < 12_800_000

    expected = large().in_torch().weight.detach()
    assert_close(modules[1].state_dict()["weight"], expected, 0)
    expected[99_999] = 1
    assert np.allclose(modules[0].state_dict()["weight"], expected, atol=1e-6)
    assert large().path.read_bytes() == contents
    del modules, optimizer
    assert open_files() <= descriptors


def test_penlight_export_keeps_a_table_sparse(tmp_path):
    penlight.export(sparse().in_torch(), (ids_for(0),), tmp_path / "model.pt2")
    module = penlight.TrainingModule.load(tmp_path / "model.pt2")
    (loss,) = module.step(penlight.SparseAdam(module.named_parameters()), ids_for(0))
    assert_close(loss, sparse().in_torch()(ids_for(0)))


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(ROWS, 6, sparse=True)

    def forward(self, ids):
        return self.table(ids[ids > 9]).square().sum() + self.table(ids[:, 0].unique()).sum()


def test_the_padding_of_chosen_indices_reads_no_row(tmp_path):
    model = Masked()
    penlight.export(model, (ids_for(0),), tmp_path / "model.pt2")
    module = penlight.TrainingModule.load(tmp_path / "model.pt2")
    ours = penlight.SparseAdam(module.named_parameters(), lr=0.1)
    theirs = torch.optim.SparseAdam(model.parameters(), lr=0.1)
    # Row 0 has momentum after the first, and is not read again.
    for ids in torch.zeros_like(ids_for(0)), ids_for(1) + 1, ids_for(2) + 1:
        theirs.zero_grad()
        model(ids).backward()
        theirs.step()
        module.step(ours, ids)
    assert_all_close(module.state_dict(), model.state_dict())
