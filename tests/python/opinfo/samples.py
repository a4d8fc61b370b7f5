"""Records the samples of OpInfo entries, once, in a cache on disk."""

import contextlib
import io
import logging
import random
import warnings

import torch
from comparison.recording import record
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree

ENTRIES = {op.full_name: op for op in op_db if torch.float32 in op.supported_dtypes("cpu")}

# OpInfo itself expects PyTorch's gradient of this to fail its finite-difference check.
WRONG_GRADIENT_IN_PYTORCH = {"as_strided_scatter"}
# PyTorch's float32 gradients of these miss its own float64 ones by more than the tolerance.
INEXACT_IN_PYTORCH = {"logcumsumexp", "native_layer_norm", "nn.functional.layer_norm"}


def chosen_samples(op, limit):
    """At most `limit` numbered samples. A higher limit adds to those that a lower one chose."""
    torch.manual_seed(0)
    differentiable = op.supports_autograd and op.full_name not in WRONG_GRADIENT_IN_PYTORCH
    samples = op.sample_inputs("cpu", torch.float32, requires_grad=differentiable)
    numbered = list(enumerate(samples))
    random.Random(0).shuffle(numbered)
    return numbered[:limit]


def record_sample(op, sample, folder):
    leaves, structure = _pytree.tree_flatten((sample.input, sample.args, sample.kwargs))

    def function(*tensors):
        given = iter(tensors)
        filled = [next(given) if torch.is_tensor(leaf) else leaf for leaf in leaves]
        first, rest, keywords = _pytree.tree_unflatten(filled, structure)
        return op(first, *rest, **keywords)

    tensors = [leaf for leaf in leaves if torch.is_tensor(leaf)]
    record(function, tensors, folder, in_double=op.full_name in INEXACT_IN_PYTORCH)


def try_to_record(op, sample, folder):
    folder.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            record_sample(op, sample, folder)
    except Exception as error:  # PyTorch rejects samples with errors of every type
        (folder / "rejected.txt").write_text(repr(error))
    finally:
        logging.disable(logging.NOTSET)


def record_entry(name, cache, limit):
    """Returns a folder for each sample that `torch.export` accepts."""
    accepted = []
    for number, sample in chosen_samples(ENTRIES[name], limit):
        folder = cache / name / str(number)
        if not (folder / "expected.npz").exists() and not (folder / "rejected.txt").exists():
            try_to_record(ENTRIES[name], sample, folder)
        if (folder / "expected.npz").exists():
            accepted.append(folder)
    return accepted
