"""Trains a keyword spotter from waveforms, in Penlight and then by the same recipe in PyTorch.

espeak-ng speaks the words. The test's voices are not among those of the training.
"""

import argparse
import random
import time
from pathlib import Path

import penlight
import torch
from penlight import augment
from speaking import RATE, TEST_VOICES, TRAINING_VOICES, speak
from torch import nn

WORDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
BATCH_SIZE = 32
LEARNING_RATE = 3e-3
NOISE = 0.02
Batch = tuple[torch.Tensor, torch.Tensor]


def mel_filters(bands: int, bins: int) -> torch.Tensor:
    """[bands, bins]: triangles that are evenly spaced in log(1 + hertz / 700)."""
    mels = torch.linspace(0, RATE / 2, bins).div(700).log1p()
    spacing = mels[-1] / (bands + 1)
    return (1 - (mels / spacing - torch.arange(1, bands + 1)[:, None]).abs()).clamp(min=0)


class LogMel(nn.Module):
    """[batch, samples] to [batch, bands, frames], with a window of 25 ms for each 10 ms."""

    window: torch.Tensor
    filters: torch.Tensor

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(400), persistent=False)
        self.register_buffer("filters", mel_filters(bands, 512 // 2 + 1), persistent=False)

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        spectra = torch.stft(waveforms, 512, 160, 400, self.window, return_complex=True)
        return (self.filters @ spectra.abs().square() + 1e-6).log()


def block(inputs: int, outputs: int, stride: int) -> nn.Module:
    convolution = nn.Conv1d(inputs, outputs, 9, stride, padding=4, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.ReLU())


def spotter() -> nn.Sequential:
    """Takes the microphone's samples, so that the app has no signal processing to copy."""
    return nn.Sequential(
        augment.RandomCrop(padding=(RATE // 10,)),
        augment.GaussianNoise(NOISE / 2),
        LogMel(40),
        nn.BatchNorm1d(40),
        augment.FrequencyMask(6),
        augment.TimeMask(10),
        block(40, 32, 2),
        block(32, 48, 2),
        block(48, 64, 2),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.Linear(64, len(WORDS)),
    )


def recordings(voices: tuple[str, ...], count: int) -> Batch:
    """A second for each, in which a word starts up to 0.2 s late, over a hiss."""
    labels = torch.arange(count) % len(WORDS)
    clips = [speak(WORDS[i], voices, RATE).roll(random.randrange(RATE // 5)) for i in labels]
    return torch.stack(clips) + NOISE * torch.randn(count, RATE), labels


def scores_from_penlight(
    path: Path, data: Batch, order: list[torch.Tensor], test: torch.Tensor
) -> torch.Tensor:
    waveforms, labels = data
    module = penlight.TrainingModule.load(path, loss="cross_entropy")
    optimizer = penlight.AdamW(module.named_parameters(), lr=LEARNING_RATE)
    schedule = penlight.CosineAnnealingLR(optimizer, len(order))
    for rows in order:
        module.step(optimizer, waveforms[rows], labels[rows])
        schedule.step()
    module.save_weights(path.with_name("weights.safetensors"))
    return torch.from_numpy(module.forward(test)[0])


def scores_from_pytorch(
    model: nn.Module, data: Batch, order: list[torch.Tensor], test: torch.Tensor
) -> torch.Tensor:
    waveforms, labels = data
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(order))
    for rows in order:
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(waveforms[rows]), labels[rows]))
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        scores: torch.Tensor = model.eval()(test)
    return scores


def report(name: str, scores: torch.Tensor, labels: torch.Tensor, start: float) -> None:
    accuracy = (scores.argmax(1) == labels).double().mean()
    loss, seconds = nn.functional.cross_entropy(scores, labels), time.perf_counter() - start
    print(f"{name}: test accuracy {accuracy:.1%}, loss {loss:.3f}, after {seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/spot_keywords"))
    parser.add_argument("--clips", type=int, default=960, help="to train on; half as many test")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    random.seed(options.seed)
    torch.manual_seed(options.seed)
    data = recordings(TRAINING_VOICES, options.clips)
    test, test_labels = recordings(TEST_VOICES, options.clips // 2)
    epochs = [torch.randperm(options.clips) for _ in range(options.epochs)]
    order = [rows for epoch in epochs for rows in torch.split(epoch, BATCH_SIZE)]

    # At the desk.
    model, path = spotter(), options.out / "model.pt2"
    penlight.export(model, test[:2], path)

    # On the device. Only the draws of the augmentation differ from PyTorch's.
    start = time.perf_counter()
    report("Penlight", scores_from_penlight(path, data, order, test), test_labels, start)

    start = time.perf_counter()
    report("PyTorch", scores_from_pytorch(model, data, order, test), test_labels, start)


if __name__ == "__main__":
    main()
