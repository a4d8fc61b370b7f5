"""The models that the documentation gives figures for."""

from . import sequence, vision

MODELS = {
    build.__name__: build
    for build in (
        vision.resnet18,
        vision.mobilenet_v2,
        vision.mobilenet_v3_small,
        vision.efficientnet_b0,
        vision.vit,
        vision.lraspp,
        sequence.distilbert,
        sequence.gpt2,
        sequence.llama_lora,
        sequence.whisper_tiny,
        sequence.lstm_classifier,
    )
}
