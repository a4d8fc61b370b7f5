"""The layers and losses of torch.nn."""

import torch
from comparison import assert_matches_torch, rows
from torch import nn
from torch.nn import functional

torch.manual_seed(0)  # for the layers' first weights

LINE, IMAGE, VOLUME = (2, 4, 9), (2, 4, 7, 9), (2, 2, 5, 4, 6)
WIDE_IMAGE = (2, 32, 30, 31)
LABELS = torch.tensor([2, 0, -100, 3, 2])
TOKENS = torch.tensor([[1, 0, 4], [4, 4, 2]])
CLASS_WEIGHTS = torch.tensor([0.5, 1, 2, 3])
SIGNS = torch.tensor([1.0, -1, -1, 1, 1])
VISIBLE = torch.tensor([[True, False, True, True, False]] * 2 + [[False] * 5])


def each(names, **options):
    return lambda *inputs: [getattr(functional, name)(*inputs, **options) for name in names.split()]


def attention(**options):
    return each("scaled_dot_product_attention", **options)


class FrozenBlock(nn.Module):
    """Its filter is packed, and all that follows is the convolution's epilogue."""

    def __init__(self):
        super().__init__()
        self.register_buffer("filter", torch.randn(32, 32, 3, 3) / 16)
        self.register_buffer("affine", torch.randn(2, 32, 1, 1))

    def forward(self, x):
        x = x.detach().contiguous(memory_format=torch.channels_last)
        y = functional.conv2d(x, self.filter, padding=1)
        z = functional.conv2d(y, self.filter * 2, padding=1)
        return (z * self.affine[0] + self.affine[1] + y).relu()


def resize(mode, **options):
    return lambda x: [
        functional.interpolate(x, mode=mode, **options, **size)
        for size in ({"size": 5}, {"scale_factor": 2}, {"scale_factor": 1.3})
    ]


@rows(
    {
        "activations": (
            lambda x: each(
                "relu relu6 hardtanh hardsigmoid hardswish silu leaky_relu hardshrink softshrink "
                "elu celu selu softplus softsign mish logsigmoid gelu glu tanhshrink"
            )(x * 4),
            (5, 8),
        ),
        "gelu by tanh": (nn.GELU("tanh"), (5, 8)),
        "prelu": (nn.PReLU(4), IMAGE),
        "softmax": (each("softmax log_softmax softmin normalize", dim=1), IMAGE),
        "linear": (nn.Linear(9, 5), IMAGE),
        "bilinear": (nn.Bilinear(3, 4, 2), (5, 3), (5, 4)),
        "weight norm": (nn.utils.parametrizations.weight_norm(nn.Linear(9, 5)), LINE),
        "conv1d": (nn.Conv1d(4, 6, 3, stride=2, padding=2, dilation=2), LINE),
        "conv2d": (nn.Conv2d(4, 5, (3, 2), stride=(2, 1), padding=(1, 0)), IMAGE),
        "conv2d in groups": (nn.Conv2d(4, 6, 3, groups=2, dilation=2), IMAGE),
        "conv2d, depthwise": (nn.Conv2d(4, 4, 3, 2, 1, groups=4, bias=False), IMAGE),
        "conv2d, pointwise": (nn.Conv2d(4, 3, 1), IMAGE[1:]),
        "conv2d, same": (nn.Conv2d(4, 3, 4, padding="same", padding_mode="reflect"), IMAGE),
        "conv2d by Winograd": (nn.Conv2d(32, 48, 3, padding=1), WIDE_IMAGE),
        "frozen residual block": (FrozenBlock(), WIDE_IMAGE),
        "transposed by Winograd": (nn.ConvTranspose2d(32, 48, 3), WIDE_IMAGE),
        "conv3d": (nn.Conv3d(2, 3, (3, 2, 2), stride=2, padding=1), VOLUME),
        "transposed 1d": (nn.ConvTranspose1d(4, 2, 4, 2, 1), LINE),
        "transposed 2d": (nn.ConvTranspose2d(4, 6, 3, 2, 1, output_padding=1, groups=2), IMAGE),
        "transposed 3d": (nn.ConvTranspose3d(2, 3, 2, 2), VOLUME),
        "pools 1d": (each("max_pool1d avg_pool1d", kernel_size=2), LINE),
        "pools 2d": (
            each("max_pool2d avg_pool2d", kernel_size=3, stride=2, padding=1, ceil_mode=True),
            (2, 3, 6, 8),
        ),
        "pools 3d": (each("max_pool3d avg_pool3d", kernel_size=2), VOLUME),
        "pool with indices": (nn.MaxPool2d(2, dilation=2, return_indices=True), IMAGE),
        "pool without padding": (nn.AvgPool2d(3, 2, 1, count_include_pad=False), IMAGE),
        "adaptive": (each("adaptive_avg_pool2d adaptive_max_pool2d", output_size=(3, 4)), IMAGE),
        "global pool": (nn.AdaptiveAvgPool2d(1), IMAGE),
        "padding": (
            lambda x: [
                functional.pad(x, (2, 1, 0, 3), mode)
                for mode in ("constant", "reflect", "replicate", "circular")
            ],
            IMAGE,
        ),
        "cropping": (nn.ConstantPad2d((-1, 2, 1, -2), 1.5), IMAGE),
        "nearest": (resize("nearest"), IMAGE),
        "nearest exact": (resize("nearest-exact"), LINE),
        "bilinear resize": (resize("bilinear", align_corners=True), IMAGE),
        "bicubic": (resize("bicubic"), IMAGE),
        "antialiased": (resize("bilinear", antialias=True), IMAGE),
        "trilinear": (resize("trilinear"), VOLUME),
        "grid_sample": (each("grid_sample", align_corners=False), IMAGE, (2, 3, 3, 2)),
        "shuffles": (nn.Sequential(nn.ChannelShuffle(2), nn.PixelShuffle(2)), IMAGE),
        "patches": (nn.Sequential(nn.Unfold(3, padding=1), nn.Fold((7, 9), 3, padding=1)), IMAGE),
        "batch norm": (nn.BatchNorm2d(4), IMAGE),
        "batch norm of rows": (nn.BatchNorm1d(4, momentum=0.3, affine=False), (6, 4)),
        "batch norm in eval": (nn.BatchNorm1d(4).eval(), LINE),
        "instance norm": (nn.InstanceNorm2d(4, affine=True, track_running_stats=True), IMAGE),
        "layer norm": (nn.LayerNorm((7, 9)), IMAGE),
        "layer norm of one": (nn.LayerNorm(1, elementwise_affine=False), (7, 1)),
        "group norm": (nn.GroupNorm(2, 4), IMAGE),
        "rms norm": (nn.RMSNorm(9), LINE),
        "local response": (nn.LocalResponseNorm(3), IMAGE),
        "embedding": (nn.Embedding(5, 3, padding_idx=0), TOKENS),
        "embedding bag": (nn.EmbeddingBag(5, 3), TOKENS),
        "bag with padding": (nn.EmbeddingBag(5, 3, mode="max", padding_idx=-1), TOKENS),
        "uneven bags": (
            lambda table, ids: torch.embedding_bag(table, ids.flatten(), torch.tensor([0, 1, 1]))[
                0
            ],
            (5, 3),
            TOKENS,
        ),
        "one_hot": (each("one_hot", num_classes=5), TOKENS),
        "causal attention": (attention(is_causal=True), *[(2, 2, 5, 4)] * 3),
        "masked attention": (attention(scale=0.3), (2, 3, 4), (2, 5, 4), (2, 5, 6), VISIBLE),
        "biased attention": (attention(), (2, 3, 4), (2, 5, 4), (2, 5, 6), (3, 5)),
        "grouped queries": (attention(enable_gqa=True), (1, 4, 3, 4), *[(1, 2, 5, 4)] * 2),
        "transformer": (nn.TransformerDecoderLayer(8, 2, 12, 0.0), (3, 2, 8), (5, 2, 8)),
        "lstm": (nn.LSTM(9, 3, 2, batch_first=True, bidirectional=True), LINE),
        "lstm with projection": (nn.LSTM(9, 4, proj_size=2), LINE),
        "gru": (nn.GRU(9, 3), LINE, (1, 4, 3)),
        "rnn": (nn.RNN(9, 3, nonlinearity="relu"), LINE),
        "lstm cell": (nn.LSTMCell(9, 3), (2, 9)),
    }
)
def test_layers_match_pytorch(row):
    assert_matches_torch(*row)


@rows(
    {
        "labels": (each("cross_entropy nll_loss"), (5, 4), LABELS),
        "weighted labels": (
            nn.CrossEntropyLoss(CLASS_WEIGHTS, label_smoothing=0.1),
            (5, 4),
            LABELS,
        ),
        "ignored pixels": (
            nn.CrossEntropyLoss(ignore_index=4, reduction="none"),
            (2, 5, 3),
            TOKENS,
        ),
        "probabilities": (lambda x, t: functional.cross_entropy(x, t.softmax(1)), (5, 4), (5, 4)),
        "regression": (each("mse_loss l1_loss smooth_l1_loss huber_loss"), (5, 4), (5, 4)),
        "bce": (lambda x, t: nn.BCELoss(reduction="sum")(x.sigmoid(), t.sigmoid()), (5,), (5,)),
        "bce with logits": (nn.BCEWithLogitsLoss(pos_weight=CLASS_WEIGHTS), (5, 4), (5, 4)),
        "kl_div": (lambda x, t: functional.kl_div(x, t.exp(), reduction="batchmean"), (5,), (5,)),
        "poisson": (nn.PoissonNLLLoss(), (5,), (5,)),
        "margins": (each("soft_margin_loss hinge_embedding_loss"), (5,), SIGNS),
        "multi margin": (nn.MultiMarginLoss(2), (5, 4), LABELS.clamp_min(0)),
        "cosine": (nn.CosineEmbeddingLoss(), (5, 4), (5, 4), SIGNS),
        "triplet": (nn.TripletMarginLoss(swap=True), *[(5, 4)] * 3),
        "distances": (torch.cdist, (2, 3, 4), (5, 4)),
    }
)
def test_losses_match_pytorch(row):
    assert_matches_torch(*row)
