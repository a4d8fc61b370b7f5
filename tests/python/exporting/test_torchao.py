"""Weights from torchao's `quantize_`."""

import copy
import subprocess
import sys

import numpy as np
import penlight
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torchao import quantization as ao
from torchao.prototype.quantization.int4.inference_workflow import PrototypeInt4WeightOnlyConfig
from torchao.quantization import MappingType, PerAxis, PerGroup, PerTensor

from .helpers import Net, assert_close, assert_same_forward, assert_same_gradients
from .language_models import tiny_model, tiny_tokenizer, with_lora

pytestmark = pytest.mark.filterwarnings("error::UserWarning:penlight")

# The default would change the settings of torch.compile for every later test.
LOCAL = {"set_inductor_config": False}
ASYMMETRIC = MappingType.ASYMMETRIC


def intx(dtype=torch.int4, group=32, **options):
    return ao.IntxWeightOnlyConfig(dtype, PerGroup(group) if group else PerAxis(0), **options)


def dynamic_int8(**options):
    return ao.Int8DynamicActivationInt8WeightConfig(**options, **LOCAL)


SYMMETRIC = {
    "int8": ao.Int8WeightOnlyConfig(**LOCAL),
    "int8 per tensor": ao.Int8WeightOnlyConfig(granularity=PerTensor(), **LOCAL),
    "int8 in groups": ao.Int8WeightOnlyConfig(granularity=PerGroup(64), **LOCAL),
    "int4": intx(),
    "int4 per row": intx(group=None),
    "int4 with bfloat16 scales": intx(scale_dtype=torch.bfloat16),
    "int4 with float16 scales": intx(scale_dtype=torch.float16),
    "int4 in groups of 16": intx(group=16),
    "int2": intx(torch.int2),
    "int6": intx(torch.int6, 64),
}
WITH_OFFSETS = {
    "asymmetric int4": intx(mapping_type=ASYMMETRIC),
    "asymmetric int8 per row": intx(torch.int8, None, mapping_type=ASYMMETRIC),
    "asymmetric int4 in groups of 8": intx(group=8, mapping_type=ASYMMETRIC),
}
INT4_FOR_CPU = {"int4 for the CPU": PrototypeInt4WeightOnlyConfig(64, **LOCAL)}
ROUNDING_INPUTS = {
    "dynamic int8": dynamic_int8(),
    "dynamic int8 per tensor": dynamic_int8(granularity=PerTensor()),
    "dynamic int8, asymmetric": dynamic_int8(act_mapping_type=ASYMMETRIC),
    "dynamic int8 of reduced range": dynamic_int8(reduce_range=True),
    "dynamic int4": ao.Int8DynamicActivationIntxWeightConfig(torch.int4),
    "static int8": ao.Int8StaticActivationInt8WeightConfig(
        torch.full((1, 1, 1), 0.02), granularity=PerTensor(), **LOCAL
    ),
}


def each(configs):
    return pytest.mark.parametrize("config", configs.values(), ids=configs)


def quantized(layer, config):
    ao.quantize_(layer.requires_grad_(False), config, lambda module, _name: module is layer)
    assert type(layer.weight).__module__.startswith("torchao")
    return layer


@each(SYMMETRIC | WITH_OFFSETS | INT4_FOR_CPU | ROUNDING_INPUTS)
def test_a_linear_layer_gives_torchaos_outputs_and_passes_gradients(path, config):
    layer = quantized(nn.Linear(128, 48), config)
    model = Net(lambda net, x: net.layer(x * net.gain), layer=layer).requires_grad_(False)
    model.gain = nn.Parameter(torch.rand(128) + 0.5)
    weight, x = layer.weight, torch.randn(5, 3, 128)
    x[0, 0] = 0

    penlight.export(model, x[:2], path)

    assert layer.weight is weight
    assert (type(layer), [*layer.children()]) == (nn.Linear, [])
    module = penlight.TrainingModule.load(path, loss="mse")
    _, found = module.forward_backward(x, torch.zeros(5, 3, 48))
    with torch.no_grad():
        y = model(x)
        # torchao has a gradient for only some of these layers. It is dy W for all of ours.
        is_opaque = config in INT4_FOR_CPU.values()
        matrix = F.linear(torch.eye(128), weight).T if is_opaque else weight.dequantize()
    assert_close(found, y)
    assert_close(module.named_gradients()["gain"].numpy(), (2 * y @ matrix * x).sum((0, 1)) / 720)


@each(SYMMETRIC)
def test_an_embedding_gives_torchaos_rows_to_the_bit(path, config):
    table, words = quantized(nn.Embedding(50, 128), config), torch.arange(50).view(5, 10)
    penlight.export(table, words[:2], path)
    np.testing.assert_array_equal(penlight.Module.load(path).forward(words)[0], table(words))


@each(WITH_OFFSETS)
def test_an_embedding_keeps_its_zero_points(path, config):
    table, words = quantized(nn.Embedding(50, 128, 0), config), torch.arange(50)
    penlight.export(table, words[:2], path)
    assert_same_forward(path, table, words)


@each({"in groups": intx(), "per channel": intx(torch.int8, None, mapping_type=ASYMMETRIC)})
def test_a_convolution_gives_torchaos_outputs(path, config):
    layer, x = quantized(nn.Conv2d(64, 6, (3, 2), 2, 1), config), torch.randn(3, 64, 5, 6)
    penlight.export(layer, x[:2], path)
    assert_same_forward(path, layer, x)


@each({name: SYMMETRIC[name] for name in ("int8", "int4 per row")})
def test_rows_need_not_be_whole_groups_of_32(path, config):
    model = nn.Sequential(nn.Linear(4, 45), quantized(nn.Linear(45, 7), config))
    penlight.export(model, torch.randn(2, 4), path)
    assert_same_gradients(path, model, torch.randn(3, 4))


@each({name: SYMMETRIC[name] for name in ("int8", "int4")})
def test_a_model_in_bfloat16_has_the_exact_products(path, config):
    layer = quantized(nn.Linear(64, 48, bias=False).bfloat16(), config)
    model = Net(lambda net, x: net.layer(x.bfloat16()).float(), layer=layer)
    x = torch.randn(3, 64).bfloat16().float()
    penlight.export(model, x, path)
    weight = layer.weight
    exact = weight.qdata * weight.scale.float().repeat_interleave(weight.block_size[1], 1)
    assert_close(penlight.Module.load(path).forward(x)[0], x @ exact.T)


def test_the_scales_of_awq_and_smoothquant_apply_to_the_input(path):
    layer, x = quantized(nn.Linear(64, 8), dynamic_int8()), torch.randn(3, 64)
    layer.weight.act_pre_scale = torch.rand(64) + 0.5
    penlight.export(layer, x, path)
    assert_same_forward(path, layer, x)


@pytest.mark.parametrize(
    ("name", "bits"),
    [("int8", 8.5), ("int4 with bfloat16 scales", 4.5), ("int4 per row", 4.5), ("int4", 5.5)],
)
def test_a_tied_weight_is_stored_once_and_never_decoded_whole(path, name, bits):
    table = quantized(nn.Embedding(2048, 512), SYMMETRIC[name])
    model = nn.Sequential(table, nn.LayerNorm(512), nn.Linear(512, 2048, bias=False))
    model[2].weight = table.weight
    words = torch.arange(3)

    penlight.export(model, words, path)

    assert 0 < path.stat().st_size - 2048 * 512 * bits / 8 < 50_000
    module = penlight.TrainingModule.load(path, loss="cross_entropy")
    loss, _ = module.forward_backward(words, words)
    assert_close(loss, F.cross_entropy(model(words), words))
    assert module.prepare_forward_backward(words, words).total < 2048 * 512


def test_other_functions_of_a_weight_see_its_values(path):
    layer = quantized(nn.Linear(64, 8), intx())
    model = Net(lambda net, x: x @ net.layer.weight.dequantize().T, layer=layer)
    penlight.export(model, torch.randn(2, 64), path)
    assert_same_forward(path, model, torch.randn(3, 64))


def test_quantize_rounds_only_what_torchao_has_left(path):
    model = nn.Sequential(quantized(nn.Linear(64, 64), intx()), nn.Linear(64, 64))
    x, rest = torch.randn(3, 64), copy.deepcopy(model[1].requires_grad_(False))
    penlight.export(model, x, path, quantize="int8")
    penlight.exporting.round_frozen_weights(rest, "int8")
    assert_close(penlight.Module.load(path).forward(x)[0], rest(model[0](x)))


def test_lora_on_a_language_model_trains_as_in_pytorch(path):
    base, tokenizer = tiny_model("llama", num_hidden_layers=1), tiny_tokenizer()
    ao.quantize_(base, intx())
    with pytest.warns(UserWarning, match="merge"):
        model = with_lora(base)
    text = "the user and the other user"

    penlight.export_language_model(model, tokenizer, path)

    language = penlight.LanguageModel.load(path)
    ours = penlight.SGD(language.named_parameters(), lr=0.1)
    theirs = torch.optim.SGD(model.parameters(), lr=0.1)
    ids = torch.tensor([tokenizer(text).input_ids])
    for _ in range(3):
        loss = model(input_ids=ids, labels=ids).loss
        assert_close(language.step(ours, [text]), loss)
        theirs.zero_grad()
        loss.backward()
        theirs.step()


def test_float8_is_refused_by_name(path):
    model = nn.Sequential(quantized(nn.Linear(64, 16), ao.Float8WeightOnlyConfig(**LOCAL)))
    with pytest.raises(penlight.UnsupportedError, match=r"'0.weight' .*Float8Tensor.*IntxWeight"):
        penlight.export(model, torch.randn(2, 64), path)


def test_a_layer_that_computes_something_else_is_refused(path):
    model = nn.Sequential(*(quantized(nn.Linear(64, 64), SYMMETRIC["int8"]) for _ in range(2)))
    model[1].weight.zero_point += 9  # which torchao's product leaves out
    with pytest.raises(penlight.UnsupportedError, match=r"'1.weight' .* does not give"):
        penlight.export(model, torch.randn(2, 64), path)
    assert type(model[0].weight) is ao.Int8Tensor


def test_a_quantized_weight_cannot_train(path):
    layer = quantized(nn.Linear(64, 8), intx()).requires_grad_(True)
    with pytest.raises(penlight.ArgumentError, match="'weight' is quantized and so cannot train"):
        penlight.export(layer, torch.randn(2, 64), path)


def test_the_rounding_of_inputs_is_not_lost_unnoticed(path):
    layer = quantized(nn.Linear(64, 8), dynamic_int8())
    model = Net(lambda net, x: F.linear(x, net.layer.weight[:4]), layer=layer)
    with pytest.raises(penlight.Error, match=r"'layer.weight'.*weight-only configuration"):
        penlight.export(model, torch.randn(2, 64), path)


def test_an_embedding_that_rewrites_its_table_is_refused(path):
    table = quantized(nn.Embedding(9, 64, max_norm=1), intx())
    with pytest.raises(penlight.Error, match="max_norm"):
        penlight.export(table, torch.arange(3), path)


def test_export_does_not_need_torchao(path):
    script = f"""
import sys
sys.modules["torchao"] = None
import penlight, torch
penlight.export(torch.nn.Linear(2, 2), torch.ones(2, 2), {str(path)!r}, {{}})
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert path.exists()
