"""With no noise, a private step is per-example clipping in PyTorch."""

import numpy as np
import peft
import penlight
import pytest
import torch
import torch.nn.functional as F
import transformers
from api.checks import assert_all_close, assert_close, bits, refused
from torch import nn

from privacy.oracle import WithLoss, assert_clips_each_example, load, private_sgd

COUNT = 7


def classify(model, x, labels):
    return F.cross_entropy(model(x), labels)


def classifier(shape, *layers):
    body = nn.Sequential(*layers, nn.Flatten())
    x = torch.randn(COUNT, *shape)
    model = body.append(nn.Linear(body(x).shape[1], 3))
    return WithLoss(model, classify), (x, torch.randint(3, (COUNT,)))


class Applied(nn.Module):
    """`function(x, *parts)`."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function = function
        self.parts = nn.ParameterList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def tokens(length=6, vocabulary=50):
    return torch.randint(vocabulary, (COUNT, length))


def next_token(model, ids):
    return F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())


def tied(vocabulary, width):
    table, head = nn.Embedding(vocabulary, width, padding_idx=0), nn.Linear(width, vocabulary)
    head.weight = table.weight
    nn.init.normal_(table.weight, std=0.2)
    return WithLoss(nn.Sequential(table, nn.Tanh(), head), next_token), (tokens(6, 5),)


def bag(**options):
    model = nn.Sequential(nn.EmbeddingBag(12, 40, **options), nn.Linear(40, 3))
    return WithLoss(model, classify), (tokens(4, 12), torch.randint(3, (COUNT,)))


def llama(length, vocabulary, lora):
    config = transformers.LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        tie_word_embeddings=True,
        use_cache=False,
    )
    model = transformers.LlamaForCausalLM(config)
    if lora:
        adapter = peft.LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False)
        model = peft.get_peft_model(model, adapter)
    ids = tokens(length, vocabulary)
    # Each example has its own count of tokens.
    mask = (torch.arange(length) < torch.randint(3, length, (COUNT, 1))).long()
    return WithLoss(model, causal_loss), (ids, mask)


def causal_loss(model, ids, mask):
    return model(ids, attention_mask=mask, labels=ids.masked_fill(mask == 0, -100)).loss


def bert():
    config = transformers.BertConfig(
        vocab_size=50,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=24,
    )
    model = transformers.BertForSequenceClassification(config).eval()
    mask = (torch.arange(6) < torch.randint(2, 7, (COUNT, 1))).long()
    loss = lambda model, ids, mask, y: model(ids, attention_mask=mask, labels=y).loss  # noqa: E731
    return WithLoss(model, loss), (tokens(), mask, torch.randint(2, (COUNT,)))


def regression(loss):
    model = nn.Sequential(nn.Linear(5, 6), nn.Tanh(), nn.Linear(6, 4))
    return WithLoss(model, loss), (torch.randn(COUNT, 5), torch.randn(COUNT, 4))


def looped(x, cell):
    state = x[:, 0]
    for step in x.unbind(1):
        state = (cell(state) + step).tanh()
    return state


def picks_a_place(x, layer):
    return layer(x)[torch.arange(x.shape[0]), x[:, :, 0].argmax(1)]


def spectrogram(x):
    return torch.stft(x, 16, 6, window=torch.hann_window(16), return_complex=True).abs()


MODELS = {
    "mlp": lambda: classifier([20], nn.Linear(20, 30), nn.ReLU(), nn.Linear(30, 30), nn.GELU()),
    "cnn": lambda: classifier(
        [3, 12, 12],
        *(nn.Conv2d(3, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.ReLU(), nn.MaxPool2d(2)),
        *(
            nn.Conv2d(8, 40, 3, stride=2),
            nn.Tanh(),
            nn.Conv2d(40, 40, 2, padding=1),
            nn.AvgPool2d(2),
        ),
    ),
    "groups": lambda: classifier(
        [4, 9, 8],
        nn.Conv2d(4, 4, 3, groups=4, dilation=2, padding=(2, 1)),
        nn.Conv2d(4, 12, (2, 3), groups=2, stride=(2, 1)),
        nn.InstanceNorm2d(12, affine=True),
        nn.Conv2d(12, 24, 1, groups=12),
    ),
    "transposed": lambda: classifier([3, 4, 4], nn.ConvTranspose2d(3, 5, 3, 2, 1), nn.PReLU(5)),
    "one dimension": lambda: classifier([2, 20], nn.Conv1d(2, 5, 4, 3), nn.AdaptiveAvgPool1d(2)),
    "three dimensions": lambda: classifier([2, 4, 5, 5], nn.Conv3d(2, 3, 2), nn.MaxPool3d(2)),
    "batch norm in eval mode": lambda: classifier(
        [3, 5, 5], nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4).eval()
    ),
    "spectrogram": lambda: classifier(
        [60], nn.Linear(60, 60), Applied(spectrogram), nn.Conv1d(9, 4, 3)
    ),
    "windows": lambda: classifier([9], nn.Linear(9, 9), Applied(lambda x: x.unfold(1, 4, 2).sin())),
    "filter": lambda: classifier(
        [12],
        Applied(
            lambda x, taps: torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(taps)),
            torch.randn(12),
        ),
    ),
    "norms": lambda: classifier([5, 8], nn.LayerNorm(8), nn.Linear(8, 8), nn.RMSNorm([5, 8])),
    "weight norm": lambda: classifier([6], nn.utils.parametrizations.weight_norm(nn.Linear(6, 9))),
    "product of weights": lambda: classifier(
        [6], Applied(lambda x, a, b: x @ (a @ b).tanh(), torch.randn(6, 2), torch.randn(2, 9))
    ),
    "encoder": lambda: classifier(
        [5, 16], nn.TransformerEncoderLayer(16, 4, 24, 0, batch_first=True)
    ),
    "class token": lambda: classifier(
        [4, 8],
        Applied(lambda x, t: torch.cat([t.expand(x.shape[0], 1, 8), x], 1), torch.randn(8)),
        nn.TransformerEncoderLayer(8, 2, 8, 0, batch_first=True),
    ),
    "lstm": lambda: classifier(
        [5, 4],
        Applied(lambda x, rnn: rnn(x)[0], nn.LSTM(4, 12, 2, batch_first=True, bidirectional=True)),
    ),
    "gru": lambda: classifier(
        [3, 4], Applied(lambda x, rnn: rnn(x)[1][0], nn.GRU(4, 20, batch_first=True))
    ),
    "a layer used twice": lambda: classifier([2, 30], Applied(looped, nn.Linear(30, 30))),
    "a layer in a loop": lambda: classifier([12, 30], Applied(looped, nn.Linear(30, 30))),
    "a place for each example": lambda: classifier([5, 4], Applied(picks_a_place, nn.Linear(4, 6))),
    "an unused layer": lambda: classifier([4], Applied(lambda x, _: x, nn.Linear(2, 2))),
    "a bag": lambda: bag(mode="mean"),
    "a bag with padding": lambda: bag(mode="mean", padding_idx=2, include_last_offset=True),
    "the largest of a bag": lambda: bag(mode="max", padding_idx=2),
    "tied by factors": lambda: tied(200, 40),
    "tied and formed": lambda: tied(5, 4),
    "lora": lambda: llama(9, 60, lora=True),
    "lora with tiled attention and a chunked loss": lambda: llama(160, 4000, lora=True),
    "llama": lambda: llama(5, 200, lora=False),
    "bert": bert,
    "mean": lambda: regression(lambda model, x, y: F.mse_loss(model(x), y)),
    "root of a mean": lambda: regression(lambda model, x, y: F.mse_loss(model(x), y).sqrt()),
    "penalty": lambda: regression(
        lambda model, x, y: F.l1_loss(model(x), y) + 0.1 * model[0].weight.square().sum()
    ),
    "divided by the size": lambda: regression(
        lambda model, x, y: (model(x) - y).square().sum() / x.shape[0]
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_update_is_that_of_clipping_each_example(name, tmp_path):
    torch.manual_seed(0)
    model, inputs = MODELS[name]()
    loss, losses = assert_clips_each_example(model, inputs, load(model, inputs, tmp_path))
    assert loss == pytest.approx(np.mean(losses), rel=1e-5)


@pytest.mark.parametrize("count", [16, 37])
@pytest.mark.parametrize("name", ["cnn", "groups", "transposed", "three dimensions", "spectrogram"])
def test_a_batch_that_fills_vectors_has_a_kernel_of_its_own(name, count, tmp_path):
    torch.manual_seed(0)
    model, (x, _) = MODELS[name]()
    inputs = torch.randn(count, *x.shape[1:]), torch.randint(3, (count,))
    assert_clips_each_example(
        model, inputs, load(model, inputs, tmp_path, dynamic=False, threads=2)
    )


LOSSES = {
    "sum": lambda z, y: F.mse_loss(z, y, reduction="sum"),
    "weighted sum and mean": lambda z, y: 0.125 * z.square().sum() + F.l1_loss(z, y),
    "sum over a constant": lambda z, y: (z - y).square().sum() / 784,
    "mean of sums over the batch": lambda z, y: (z - y).square().sum(0).mean(),
    "divided first": lambda z, y: ((z - y).square().sum(1) / z.shape[0]).sum(),
    "bits per dimension": lambda z, y: (z - y).square().sum() / (z.numel() * 0.693),
    "scaled to the data set": lambda z, y: (z - y).square().sum() * (600 / z.shape[0]),
    "over a count of integers": lambda z, y: z.square().sum() / torch.ones(z.shape).long().sum(),
    "over shared weights": lambda z, y: z.square().sum() / torch.arange(4.0).expand_as(z).sum(),
    "product with ones": lambda z, y: torch.ones(z.shape[0]) @ (z - y).square().sum(1),
    "two batches end to end": lambda z, y: F.mse_loss(torch.cat([y, z]).tanh()[z.shape[0] :], y),
    "over a count of ones": lambda z, y: (z - y).square().sum() / torch.ones(z.shape).sum(),
}


@pytest.mark.parametrize("name", LOSSES)
def test_no_size_of_batch_turns_a_sum_into_a_mean_or_back(name, tmp_path):
    torch.manual_seed(0)
    model, inputs = regression(lambda model, x, y: LOSSES[name](model(x), y))
    load(model, inputs, tmp_path)
    for count in 2, 3, 8, 9, 56:
        module = penlight.TrainingModule.load(tmp_path / "model.pt2")
        assert_clips_each_example(model, (torch.randn(count, 5), torch.randn(count, 4)), module)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda z, y: (z - y).square().sum() / (z.shape[0] + 3), "size of its batch"),
        (lambda z, y: (z.mean(0) - y.mean(0)).square().sum(), "statistics over the batch"),
        (lambda z, y: (z.T @ y).abs().sum(), "statistics over the batch"),
    ],
)
def test_a_loss_of_the_batch_as_a_whole_is_refused(loss, message, tmp_path):
    model, inputs = regression(lambda model, x, y: loss(model(x), y))
    module = load(model, inputs, tmp_path)
    with refused(module, penlight.UnsupportedError, message):
        module.step(private_sgd(module), *inputs)


def ones(z):
    return torch.ones(z.shape[0])


def table_by_place(z):
    table = torch.tensor([1.0, 10.0, 100.0, 1000.0])[:, None].expand(-1, z.shape[0])
    return (z[:, 0] * table[z.argmax(1), torch.arange(z.shape[0])]).mean()


UNEVEN_LOSSES = {
    "minimum": lambda z: z.sum() / torch.sym_min(z.shape[0], 32),
    "maximum": lambda z: z.sum() / torch.sym_max(z.shape[0], 28),
    "groups": lambda z: z.sum() / ((z.shape[0] + 31) // 32),
    "half": lambda z: z.sum() / (z.shape[0] // 2),
    "product of ones": lambda z: z.sum() / (ones(z) @ ones(z)),
    "norm of ones": lambda z: z.sum() / ones(z).cumsum(0).amax(),
    "softmax of ones": lambda z: (z[:, 0] * ones(z).softmax(0)).sum(),
    "sum of places": lambda z: z.sum() / torch.arange(z.shape[0]).sum(),
    "count of draws": lambda z: z.sum() / (torch.rand(z.shape) > 0.5).sum(),
    "column against row": lambda z: (z[:, :1] - ones(z)).square().mean(),
    "mean made a batch": lambda z: z.mean().expand(z.shape[0]).mean(),
    "entry at the size": lambda z: z.sum() * torch.linspace(0, 1, 2000)[z.shape[0]],
    "table by place": table_by_place,
}


@pytest.mark.parametrize("name", UNEVEN_LOSSES)
def test_a_loss_in_which_the_count_has_another_effect_is_refused(name, tmp_path):
    model, (x, _) = regression(lambda model, x: UNEVEN_LOSSES[name](model(x)))
    module = load(model, [x], tmp_path, batch=torch.export.Dim.AUTO)
    optimizer = private_sgd(module, batch_size=64)
    for count in 32, 33, 200:
        with refused(module, penlight.UnsupportedError, "size of its batch"):
            module.step(optimizer, torch.randn(count, 5))


def test_an_example_with_nothing_that_counts_adds_nothing(tmp_path):
    torch.manual_seed(0)
    model, (x, labels) = MODELS["mlp"]()
    labels[:2] = -100
    modules = [load(model, (x, labels), tmp_path) for _ in range(2)]
    for module, first in zip(modules, [0, 2], strict=True):
        module.step(private_sgd(module), x[first:], labels[first:])
    assert_all_close(modules[0].state_dict(), modules[1].state_dict())


@pytest.mark.parametrize("offset", [1e2, 1e3, 1e4, 1e5])
def test_products_that_cancel_hide_no_norm(offset, tmp_path):
    torch.manual_seed(0)
    layer = nn.Linear(300, 64, bias=False)
    model = WithLoss(layer, lambda layer, x: (layer(x).softmax(1) * x[..., :64].sin()).mean() * 1e3)
    nn.init.zeros_(layer.weight)
    x = torch.randn(2, 5, 300) + offset
    module = load(model, [x], tmp_path)
    module.step(private_sgd(module, 0, max_norm=0.1, batch_size=1), x[:1])
    assert 0 < np.linalg.norm(module.state_dict()["model.weight"]) <= 0.1 * (1 + 1e-5)


@pytest.mark.parametrize(("length", "width"), [(128, 64), (1024, 64), (256, 1024)])
def test_long_runs_of_places_that_cancel_hide_no_norm(length, width, tmp_path):
    torch.manual_seed(0)
    table = nn.Embedding(2000, width)
    nn.init.zeros_(table.weight)
    model = WithLoss(table, lambda table, ids, dy: (table(ids) * dy).sum((1, 2)).mean())
    ids = torch.zeros(2, length, dtype=torch.long)
    load(model, [ids, torch.zeros(2, length, width)], tmp_path)
    for _ in range(8):
        row = torch.randn(width)
        halves = torch.stack([row, 1e-3 * torch.randn(width) - row])
        module = penlight.TrainingModule.load(tmp_path / "model.pt2")
        optimizer = private_sgd(module, 0, max_norm=0.01, batch_size=1)
        module.step(optimizer, ids[:1], halves.repeat_interleave(length // 2, 0)[None])
        assert 0 < np.linalg.norm(module.state_dict()["model.weight"]) <= 0.01


def test_a_batch_may_be_the_largest_that_the_export_takes(tmp_path):
    def loss(model, x, y):
        torch._check(x.shape[0] <= 8)
        return F.mse_loss(model(x), y)

    model, inputs = regression(loss)
    module = load(model, inputs, tmp_path, batch=torch.export.Dim.AUTO)
    assert_clips_each_example(model, inputs, module)


def test_inputs_may_have_a_symbol_each_for_the_batch(tmp_path):
    torch.manual_seed(0)
    model, inputs = bert()
    penlight.export(model, inputs, tmp_path / "model.pt2")
    assert_clips_each_example(model, inputs, penlight.TrainingModule.load(tmp_path / "model.pt2"))


@pytest.mark.parametrize("count", [1, 4, COUNT])
def test_a_static_export_takes_batches_up_to_its_size(count, tmp_path):
    torch.manual_seed(0)
    model, inputs = MODELS["cnn"]()
    module = load(model, inputs, tmp_path, dynamic=False)
    assert_clips_each_example(model, [x[:count] for x in inputs], module)
    with refused(module, penlight.ArgumentError, "at most 7.*dynamic batch size"):
        module.step(private_sgd(module), *(torch.cat([x, x]) for x in inputs))


def test_a_loss_chosen_at_load_gives_outputs_of_the_true_size(tmp_path):
    torch.manual_seed(0)
    model, (x, labels) = MODELS["mlp"]()
    weight = torch.tensor([0.1, 5.0, 1.0])
    module = load(model.model, [x], tmp_path, loss="cross_entropy", weight=weight)
    optimizer = private_sgd(module, lr=0, batch_size=64)
    for count in 7, 3, 0:
        loss, scores = module.step(optimizer, x[:count], labels[:count])
        assert_close(scores, model.model(x[:count]))
        # Alone, an example's class weight cancels.
        assert_close(loss, model(x[:count], labels[:count]) if count else torch.tensor(0.0))


def test_poisson_samples_share_a_few_plans(tmp_path):
    model, inputs = MODELS["mlp"]()
    module = load(model, inputs, tmp_path)
    optimizer = private_sgd(module, 1.0, batch_size=256, dataset_size=10_000, lr=0.01)
    x, labels = torch.randn(10_000, 20), torch.randint(3, (10_000,))
    sizes = set()
    for _ in range(200):
        batch = optimizer.sample_batch()
        module.step(optimizer, x[batch], labels[batch])
        sizes.add(len(batch))
    assert len(sizes) > 30
    assert module.compilations <= 12


MIXERS = {
    "batch_norm": nn.BatchNorm1d(4),
    "mean": Applied(lambda x: x - x.mean(0)),
    "amax": Applied(lambda x: x / x.abs().amax()),
    "softmax": Applied(lambda x: x.softmax(0)),
    "cumsum": Applied(lambda x: x.cumsum(0)),
    "flip": Applied(lambda x: x + x.flip(0)),
    "roll": Applied(lambda x: x + x.roll(1, 0)),
    "matmul": Applied(lambda x: x @ x.T @ x),
    "select": Applied(lambda x: x + x[0]),
    "index": Applied(lambda x: x[x[:, 0].argmax().expand(x.shape[0])]),
    "sort": Applied(lambda x: x.sort(0)[0]),
    "add": Applied(lambda x: x + x.T.reshape(-1, 4)),
    "attention": Applied(lambda x: F.scaled_dot_product_attention(x[None], x[None], x[None])[0]),
}


@pytest.mark.parametrize("name", MIXERS)
def test_a_model_that_mixes_examples_is_refused_by_name(name, tmp_path):
    model, inputs = classifier([4], nn.Linear(4, 4), MIXERS[name])
    module = load(model, inputs, tmp_path, dynamic=False)
    with refused(module, penlight.UnsupportedError, r"do not mix.*aten\.\w+.*model\.1"):
        module.step(private_sgd(module), *inputs)


def test_a_batch_norm_is_named_and_trains_once_it_is_in_eval_mode(tmp_path):
    torch.manual_seed(0)
    model, inputs = classifier([3, 5, 5], nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4))
    module = load(model, inputs, tmp_path)
    with refused(module, penlight.UnsupportedError, r"batch_norm.*model\.1.*`eval` patterns"):
        module.step(private_sgd(module), *inputs)
    module = load(model, inputs, tmp_path, eval="model.1")
    assert_clips_each_example(model.eval(), inputs, module)


def test_what_would_escape_the_noise_is_refused(tmp_path):
    model, inputs = classifier([4, 5], nn.InstanceNorm1d(4, track_running_stats=True))
    module = load(model, inputs, tmp_path)
    optimizer = private_sgd(module)
    with refused(module, penlight.UnsupportedError, "cannot protect 'model.0.running_mean'"):
        module.step(optimizer, *inputs)
    module.forward_backward(*inputs)
    with refused(module, penlight.StateError, "takes no finished ones"):
        optimizer.step()

    model, inputs = regression(lambda model, x, y, scale: F.mse_loss(model(x), y * scale))
    inputs = (*inputs, torch.tensor(2.0))
    module = load(model, inputs, tmp_path, dynamic=False)
    with refused(module, penlight.ArgumentError, "first axis of every input"):
        module.step(private_sgd(module), *inputs)


@pytest.mark.parametrize("precision", ["float32", "mixed"])
@pytest.mark.parametrize("name", ["mlp", "cnn", "lora"])
def test_one_wild_example_moves_the_sum_by_at_most_the_bound(name, precision, tmp_path):
    torch.manual_seed(0)
    model, inputs = MODELS[name]()
    if inputs[0].is_floating_point():
        inputs[0][0] *= 1e4
        inputs[1][0] = model.model(inputs[0])[0].argmin()
    updates = []
    for batch in inputs, [x[1:] for x in inputs]:
        module = load(model, inputs, tmp_path, precision=precision)
        module.step(private_sgd(module, 0, 1e-3, batch_size=1, lr=1e6), *batch)
        weights = bits(module.named_parameters()).values()
        updates.append(np.frombuffer(b"".join(weights), np.float32))
    assert np.linalg.norm(updates[0] - updates[1]) == pytest.approx(1e3, rel=1e-4)


def test_a_private_step_is_float32_even_where_a_plain_one_is_int8(tmp_path):
    torch.manual_seed(0)
    frozen = nn.Linear(64, 64).requires_grad_(False)
    model, inputs = classifier((64,), nn.Linear(64, 64), nn.Tanh(), frozen)
    penlight.export(model, inputs, tmp_path / "model.pt2", quantize="int8")

    def after_a_step(precision, make_optimizer):
        module = penlight.TrainingModule.load(tmp_path / "model.pt2", precision=precision)
        module.step(make_optimizer(module), *inputs)
        return bits(module.named_parameters())

    def plain_sgd(module):
        return penlight.SGD(module.named_parameters(), lr=1.0)

    assert after_a_step("mixed", plain_sgd) != after_a_step("float32", plain_sgd)
    assert after_a_step("mixed", private_sgd) == after_a_step("float32", private_sgd)
