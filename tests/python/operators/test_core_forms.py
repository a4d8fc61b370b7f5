"""The low-level operators of decomposed and joint programs, called directly."""

import torch
from comparison import assert_matches_torch, rows

aten = torch.ops.aten
torch.manual_seed(0)

IMAGE, DY = torch.randn(2, 2, 4, 6, 5)
WEIGHT, BIAS = torch.randn(2, 4)
ALL = [True] * 3


def convolution(transposed):
    def both_ways(x, weight):
        settings = ([2, 1], [1, 0], [1, 2], transposed, [0, 0], 2)
        y = aten.convolution(x, weight, None, *settings)
        return y, aten.convolution_backward(y.sin(), x, weight, [y.shape[1]], *settings, ALL)

    return both_ways, IMAGE, torch.randn(4, 2, 3, 2)


def batch_norm(x, dy, weight, bias):
    running = (bias * 2, weight.exp())
    results = aten._native_batch_norm_legit_functional(x, weight, bias, *running, True, 0.1, 1e-5)
    return (
        results,
        aten._native_batch_norm_legit_no_training(x, weight, bias, *running, 0.1, 1e-5)[0],
        aten.native_batch_norm_backward(dy, x, weight, *running, *results[1:3], True, 1e-5, ALL),
        aten.native_batch_norm_backward(dy, x, weight, *running, *results[1:3], False, 1e-5, ALL),
    )


def layer_norm(x, dy, weight, bias):
    y, *statistics = aten.native_layer_norm(x, [4], weight, bias, 1e-5)
    return y, aten.native_layer_norm_backward(dy, x, [4], *statistics, weight, bias, ALL)


def group_norm(x, dy, weight, bias):
    y, *statistics = aten.native_group_norm(x, weight, bias, 2, 4, 30, 2, 1e-5)
    return y, aten.native_group_norm_backward(dy, x, *statistics, weight, 2, 4, 30, 2, ALL)


def pools(x):
    window = ([3, 2], [2, 1], [1, 0])
    y, indices = aten.max_pool2d_with_indices(x, *window)
    return (
        aten.max_pool2d_with_indices_backward(y, x, *window, [1, 1], False, indices),
        aten.avg_pool2d_backward(y, x, *window, False, False, None),
        aten._adaptive_avg_pool2d_backward(y, x),
    )


def activations(x, dy):
    return (
        aten.threshold_backward(dy, x, 0),
        aten.sigmoid_backward(dy, x),
        aten.tanh_backward(dy, x),
        aten.hardtanh_backward(dy, x, -0.5, 1),
        aten._softmax_backward_data(dy, aten._softmax(x, 1, False), 1, x.dtype),
        aten._log_softmax_backward_data(dy, aten._log_softmax(x, 1, False), 1, x.dtype),
        aten.native_dropout_backward(dy, x > 0, 2.0),
    )


def labels(x, target, weight):
    loss, total = aten.nll_loss_forward(x, target, weight, 1, 0)
    return (
        aten.nll_loss_backward(loss, x, target, weight, 1, 0, total),
        aten.embedding_dense_backward(x, target, 5, 0, True),
    )


def copies(x):
    return (
        aten.view_copy(x, [8, -1]).add_(1),
        aten.permute_copy(x, [3, 0, 2, 1]),
        aten.split_with_sizes_copy(x, [1, 3], 1),
        aten._to_copy(x, dtype=torch.int32),
        aten.copy(x, x[0]),
    )


@rows(
    {
        "convolution": convolution(False),
        "transposed convolution": convolution(True),
        "batch norm": (batch_norm, IMAGE, DY, WEIGHT, BIAS),
        "layer norm": (layer_norm, IMAGE.movedim(1, -1), DY.movedim(1, -1), WEIGHT, BIAS),
        "group norm": (group_norm, IMAGE, DY, WEIGHT, BIAS),
        "pools": (pools, IMAGE),
        "activations": (activations, IMAGE, DY),
        "labels": (labels, torch.randn(5, 4), torch.tensor([1, 0, 3, 3, 2]), WEIGHT.exp()),
        "copies": (copies, IMAGE),
    }
)
def test_core_forms_match_pytorch(row):
    assert_matches_torch(*row)
