"""Small models, each with some feature that ExecuTorch's files express in a way of their own."""

import torch
import torch.nn.functional as F
from torch import nn
from torch._higher_order_ops import scan


class Classifier(nn.Module):
    """The wrapper that ExecuTorch's training examples use."""

    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, x, labels):
        logits = self.net(x)
        return F.cross_entropy(logits, labels), logits.detach().argmax(1)


class Xor(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(2, 10)
        self.linear2 = nn.Linear(10, 2)

    def forward(self, x):
        return self.linear2(self.linear(x).sigmoid())


def convnet():
    return nn.Sequential(
        nn.Conv2d(2, 3, 3), nn.MaxPool2d(2), nn.ReLU(),
        nn.Conv2d(3, 4, 3, padding=1), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(16, 3),
    )  # fmt: skip


def convolution():
    return nn.Conv2d(2, 3, 3)


def partly_frozen():
    frozen = nn.Conv2d(2, 3, 3, 2).requires_grad_(False)
    return nn.Sequential(frozen, nn.ReLU(), nn.Conv2d(3, 4, 3), nn.Flatten(), nn.Linear(16, 3))


class PlainBatchNorm(nn.BatchNorm1d):
    """Written out, since ExecuTorch has no operator for the training form."""

    def forward(self, x):
        variance, mean = torch.var_mean(x, 0, correction=0)
        self.num_batches_tracked.add_(1)
        self.running_mean.mul_(0.9).add_(0.1 * mean.detach())
        self.running_var.mul_(0.9).add_(0.1 * variance.detach())
        return (x - mean) * (variance + self.eps).rsqrt() * self.weight + self.bias


def normalized():
    return nn.Sequential(nn.Linear(4, 5), nn.Tanh(), PlainBatchNorm(5), nn.Linear(5, 3))


class Sharing(nn.Module):
    """Two equal parameters, which a file stores once; a view of one; and a tied weight."""

    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(4))
        self.shift = nn.Parameter(torch.ones(4))
        self.viewed = nn.Parameter(torch.randn(4))
        self.tied = nn.Parameter(torch.randn(4, 4))

    def forward(self, x):
        y = (x * self.scale + self.shift) * self.viewed.view(1, 4)
        return (y @ self.tied).tanh() @ self.tied.t()


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(7, 4)
        self.norm = nn.LayerNorm(4)
        self.project = nn.Linear(4, 12)

    def forward(self, tokens):
        q, k, v = self.project(self.norm(self.embedding(tokens))).chunk(3, -1)
        return F.gelu((q @ k.mT).softmax(-1) @ v)[:, -1]


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        def positive(y):
            inner = torch.cond(x[0, 0] > 1, torch.sin, torch.cos, (y,))
            return inner * 2, y.sum(0)

        def negative(y):
            return self.linear(y), y.mean(0)

        first, second = torch.cond(x.sum() > 0, positive, negative, (x.tanh(),))
        return first.view(-1) + 1, second


class Loop(nn.Module):
    def forward(self, x):
        return torch._higher_order_ops.map(torch.sin, x)


class Cache(nn.Module):
    """Writes one row a call, as a decoder's cache does, and reads it back through a view."""

    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(3, 4))

    def forward(self, row, position):
        before = self.rows.view(-1).sum()
        self.rows[position] = row
        return self.rows.view(2, 6).relu(), before


class Keywords(nn.Module):
    def forward(self, x, factor, *, mask):
        return {"scaled": x * factor, "masked": x * mask}


class Sizes(nn.Module):
    """Arithmetic on a dynamic size, which a file does by overwriting its integers."""

    def forward(self, x):
        rows = x.shape[0]
        flat = x.exp().reshape(rows * 2, 2)
        return flat + torch.arange(rows * 2)[:, None], x.sum(0) / rows, x + (rows + 1) // 2


class Operators(nn.Module):
    """Operators whose `out` forms differ from their functional ones in name or in arguments."""

    def forward(self, x):
        image, whole, positive = x.view(1, 2, 2, 3), (x * 3).long(), x > 0
        return (
            torch.add(x, x[0], alpha=2), x - x[0], 1 - x, x * x[0], x / x[0], 2**x, x**3,
            torch.div(x, x[0], rounding_mode="floor"), whole % 2, whole & 1, whole << 1,
            positive.any(), positive.any(0), positive.any((0, 1)), positive.all(1),
            x.max(), x.min(), *x.max(1), *x.min(0), x.amax(0), x.argmin(1), *x.topk(2),
            x.sum(), positive.sum(0), whole.sum(1, dtype=torch.float32), x.mean(), x.mean(0),
            x.prod(), x.prod(1), x.cumsum(1), positive.cumsum(0, dtype=torch.int32),
            x.var(0), *torch.var_mean(x, 1), x.clamp(-0.5, 0.5), x.clamp(min=x[0]), x.round(),
            x + torch.arange(1, 9, 2), x + torch.ones(4), x + torch.full((4,), 2.5),
            torch.full_like(whole, 7), torch.zeros_like(x, dtype=torch.int32), x.to(torch.int8),
            x.t().contiguous(), x.t()[1:, ::2], *x.split([1, 3], 1), *x.unbind(0), x.flip(0),
            torch.cat([x, x]), torch.stack([x, x], 1), x.repeat(2, 1), x.roll(1, 1), x.tril(),
            x[:, whole[0].abs() % 4], x.gather(1, whole.abs() % 4), x.masked_fill(positive, 2),
            x.index_put((whole[:, 0].abs() % 3,), x, accumulate=True), x.diagonal(),
            x.scatter_add(1, whole.abs() % 4, x), x.unfold(1, 2, 1), x.as_strided((2, 2), (1, 3)),
            F.pad(x, (1, 2)), F.pad(image, (1, 1, 1, 1), "reflect"), F.layer_norm(x, (4,)),
            F.group_norm(image, 2), F.instance_norm(image), F.elu(x), F.leaky_relu(x), F.glu(x),
            F.gelu(x, approximate="tanh"), F.interpolate(image, scale_factor=2.0), x.softmax(0),
            F.interpolate(image, (3, 5), mode="bilinear"), F.adaptive_avg_pool2d(image, 2),
            *F.max_pool2d(image, 2, return_indices=True), torch.cdist(x, x + 1),
        )  # fmt: skip


class Images(nn.Module):
    """Every XNNPACK node that takes images."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(2, 4, (3, 2), (1, 2), (1, 0)), nn.BatchNorm2d(4), nn.ReLU6(),
            nn.Conv2d(4, 8, 3, padding=2, dilation=2, groups=4), nn.PReLU(8),
            nn.Conv2d(8, 4, 1, groups=2, bias=False),
        )  # fmt: skip
        self.up = nn.ConvTranspose2d(4, 3, 3, 2, 1)
        self.grouped_up = nn.ConvTranspose2d(4, 6, 2, groups=2)
        self.line = nn.Conv1d(4, 2, 3)

    def forward(self, x):
        y = self.stem(x)
        return (
            self.up(y), self.grouped_up(y), self.line(y.flatten(2)), y.mean((2, 3), keepdim=True),
            F.max_pool2d(y, 3, 2, 1), F.max_pool2d(y, 3, 2, ceil_mode=True), y.amax(2, True),
            F.avg_pool2d(y, 3, 2, 1, count_include_pad=False), F.pad(y, (1, 0, 2, 1), value=0.5),
            F.interpolate(y, (7, 9), mode="bilinear"), y[:, 1:3], torch.cat([y, y.relu()], 1),
            F.interpolate(y, (7, 9), mode="bilinear", align_corners=True),
        )  # fmt: skip


class Vectors(nn.Module):
    """The other XNNPACK nodes."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.right = nn.Parameter(torch.randn(4, 3))
        self.offset = nn.Parameter(torch.randn(4))

    def forward(self, x):
        y = self.linear(x) + self.offset
        size = y.abs() + 0.5
        return (
            y.flatten(0, 1) @ self.right, torch.bmm(y, x.mT), y.softmax(-1), y.sigmoid(), y.tanh(),
            y - x, y * x, y / size, y.minimum(x), y.maximum(x), y.floor(), y.ceil(), -y, y**2,
            size.sqrt(), size.rsqrt(), size.log(), y.exp(), y.sin(), y.cos(), y.clamp(min=-0.2),
            F.hardswish(y), F.leaky_relu(y, 0.3), F.elu(y, 0.7), F.gelu(y), y[:, 1:],
            F.gelu(y, approximate="tanh"), y.sum() * x.sum() + 1,
            *(torch.cat([y, x, size, -x, -y][:count], 1) for count in (3, 4, 5)),
        )  # fmt: skip


class Scan(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(4, 4)

    def forward(self, x):
        def step(state, frame):
            state = (state * 0.5 + self.mix(frame)).tanh()
            return state, state * 2

        last, states = scan(step, torch.zeros(4), x)
        return states + last


class Spectra(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(24, 24)

    def forward(self, x):
        sound = self.mix(x)
        frames = torch.stft(sound, 8, 4, window=torch.ones(8), return_complex=True)
        spectrum = torch.fft.rfft(sound)
        power = torch.view_as_real(frames).square().sum((1, 3))
        return torch.cat([power, torch.fft.irfft(spectrum * spectrum), spectrum.abs()], 1) / 24


class Chosen(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(4, 4)

    def forward(self, x):
        y = self.mix(x)
        rows = y[x[:, 0] > 0]
        return y * rows.sum(), rows, y.masked_select(x > 0), (x > 0).nonzero()
