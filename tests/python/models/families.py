"""Many more models, with random weights: small ones, or published ones on small inputs."""

import functools

import timm
import torch
import transformers as hf
from torchvision import models

from . import layers, sequence, vision
from .case import Case

TORCHVISION = ["squeezenet1_1", "regnet_y_400mf", "mnasnet0_5", "googlenet"]
TIMM = [
    *("test_byobnet", "test_convnext2", "test_efficientnet_evos", "test_efficientnet_ln"),
    *("test_mambaout", "test_nfnet", "test_resnet", "test_vit3", "mobilevit_xxs", "levit_128s"),
    *("ghostnet_050", "edgenext_xx_small", "efficientvit_b0", "mobilenetv4_conv_small_035"),
    *("pvt_v2_b0", "convnextv2_atto", "resnest14d", "poolformer_s12", "repvit_m0_9"),
]
CAUSAL = ["qwen2", "qwen3", "gemma2", "gemma3_text", "phi", "opt", "bloom", "gpt_neox", "mamba"]
CAUSAL += ["falcon", "gptj", "mixtral"]
MASKED = ["roberta", "albert", "deberta-v2", "mobilebert", "modernbert", "mpnet"]
TRANSLATING = ["bart"]

SIZES = {
    **dict.fromkeys(["num_hidden_layers", "decoder_layers", "num_key_value_heads"], 1),
    **dict.fromkeys(["num_attention_heads", "decoder_attention_heads"], 2),
    **dict.fromkeys(["hidden_size", "embedding_size", "word_embed_proj_dim"], 32),
    **dict.fromkeys(["intermediate_size", "ffn_dim", "encoder_ffn_dim", "decoder_ffn_dim"], 48),
    **dict.fromkeys(["intra_bottleneck_size", "true_hidden_size", "rotary_dim"], 16),
    "head_dim": 16,
    "vocab_size": 100,
    "pad_token_id": 0,
    "use_cache": False,
}


def shrunk(config):
    for name, value in SIZES.items():
        if hasattr(config, name) and not isinstance(getattr(type(config), name, 0), property):
            setattr(config, name, value)
    for name, value in vars(config).items():
        if "drop" in name and isinstance(value, float):
            setattr(config, name, 0.0)
    if isinstance(vars(config).get("layer_types"), list):
        config.layer_types = config.layer_types[:1]
    return config


def calm(model):
    """No dropout, and no weight so small that it hides the branch behind it."""
    for part in model.modules():
        if isinstance(part, torch.nn.Dropout):
            part.p = 0.0
    for parameter in model.parameters():
        if parameter.abs().max() < 1e-4:
            torch.nn.init.normal_(parameter, std=0.1)
    return model


def from_torchvision(name, _full):
    options = {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
    return vision.classification(calm(models.get_model(name, num_classes=10, **options)), 64)


def from_timm(name, _full):
    model = timm.create_model(name, num_classes=10, drop_rate=0.0)
    size = model.default_cfg["input_size"][1] if model.default_cfg.get("fixed_input_size") else 64
    return vision.classification(calm(model), size)


def from_transformers(kind, name, _full):
    config = shrunk(hf.AutoConfig.for_model(name))
    # By default, experts run as a custom operator.
    options = {"experts_implementation": "batched_mm"} if name == "mixtral" else {}
    return sequence.language_modelling(kind.from_config(config, **options))


def wav2vec2(_full):
    config = hf.Wav2Vec2Config(
        conv_dim=(8, 8), conv_stride=(5, 2), conv_kernel=(10, 3), apply_spec_augment=False
    )
    model = hf.Wav2Vec2ForSequenceClassification(shrunk(config))
    return Case(model, {"input_values": torch.randn(4, 400), "labels": torch.randint(2, (4,))})


def clip(_full):
    config = hf.CLIPConfig(vision_config={"image_size": 32, "patch_size": 8})
    shrunk(config.vision_config)
    inputs = sequence.tokens(shrunk(config.text_config))
    images = torch.randn(sequence.BATCH, 3, 32, 32)
    inputs |= {"pixel_values": images, "return_loss": True}
    return Case(hf.CLIPModel(config), inputs, fixed_batch=True)


def segformer(_full):
    config = hf.SegformerConfig(depths=[1] * 4, drop_path_rate=0.0, classifier_dropout_prob=0.0)
    inputs = {"pixel_values": torch.randn(4, 3, 64, 64), "labels": torch.randint(2, (4, 64, 64))}
    return Case(hf.SegformerForSemanticSegmentation(config), inputs)


MODELS = {
    **{
        build.__name__: build
        for build in (
            *(layers.reparametrised, layers.generator, layers.video, layers.vq_vae, layers.vae),
            *(vision.unet, vision.convnext, vision.swin, vision.densenet, vision.shufflenet),
            *(sequence.bert, sequence.t5, sequence.gru_tagger, sequence.transformer),
            *(wav2vec2, clip, segformer),
        )
    },
    **{name: functools.partial(from_torchvision, name) for name in TORCHVISION},
    **{name: functools.partial(from_timm, name) for name in TIMM},
    **{
        name: functools.partial(from_transformers, kind, name)
        for kind, names in (
            (hf.AutoModelForCausalLM, CAUSAL),
            (hf.AutoModelForMaskedLM, MASKED),
            (hf.AutoModelForSeq2SeqLM, TRANSLATING),
        )
        for name in names
    },
}
