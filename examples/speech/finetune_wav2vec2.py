"""Tunes the top of a pretrained wav2vec 2.0 with CTC, in Penlight and then alike in PyTorch.

espeak-ng speaks short commands, whose robotic sound the model has not met. Neither the test's
voices nor its sentences are among those of the training.
"""

import argparse
import itertools
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import penlight
import torch
from speaking import RATE, TEST_VOICES, TRAINING_VOICES, speak
from torch import nn
from transformers import AutoTokenizer, Wav2Vec2ForCTC

MODEL = "facebook/wav2vec2-base-960h"
VERBS = ("OPEN", "CLOSE", "START", "STOP", "CHECK", "LOCK", "FIND", "SHOW", "CLEAN", "MOVE")
OWNERS = ("THE", "MY", "YOUR", "THAT")
THINGS = ("DOOR", "WINDOW", "GARAGE", "CAMERA", "OVEN", "TIMER", "FRIDGE", "ALARM", "LAMP", "PHONE")
SAMPLES = 3 * RATE // 2
LETTERS = 20  # every text is padded to this, so that one plan serves all
BATCH_SIZE = 4
LEARNING_RATE = 2e-4
Batch = tuple[torch.Tensor, torch.Tensor]


class Recognizer(nn.Module):
    """Takes waveforms [batch, samples], and letters [batch, length] that are padded with blanks."""

    def __init__(self, network: Any, trained_layers: int) -> None:
        super().__init__()
        # Eval mode turns off dropout, and also LayerDrop and time masks, which draw in Python.
        self.network = network.eval().requires_grad_(False)
        network.wav2vec2.encoder.layers[-trained_layers:].requires_grad_(True)
        network.lm_head.requires_grad_(True)

    def forward(self, waveforms: torch.Tensor, letters: torch.Tensor) -> Batch:
        """The loss, and the likeliest letter for each frame."""
        normalized = nn.functional.layer_norm(waveforms, waveforms.shape[1:], eps=1e-7)
        scores = self.network(normalized).logits.log_softmax(2)
        blank = self.network.config.pad_token_id
        lengths = (letters != blank).sum(1)
        frames = torch.full_like(lengths, scores.shape[1])
        loss = nn.functional.ctc_loss(scores.transpose(0, 1), letters, frames, lengths, blank)
        return loss, scores.argmax(2)


def make_batches(texts: list[str], voices: tuple[str, ...], tokenizer: Any) -> list[Batch]:
    waveforms = torch.stack([speak(text.lower(), voices, SAMPLES) for text in texts])
    letters = torch.tensor(tokenizer(texts, padding="max_length", max_length=LETTERS).input_ids)
    parts = torch.split(waveforms, BATCH_SIZE), torch.split(letters, BATCH_SIZE)
    return list(zip(*parts, strict=True))


def edit_distance(first: list[str], second: list[str]) -> int:
    """`row[j]` is the distance from the words of `first` so far to `second[:j]`."""
    row = list(range(len(second) + 1))
    for i, word in enumerate(first, 1):
        above, row = row, [i]
        for j, other in enumerate(second):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


@torch.no_grad()
def evaluate(forward: Callable[..., Any], test: list[Batch], tokenizer: Any) -> str:
    losses, errors, words = [], 0, 0
    for waveforms, letters in test:
        loss, likeliest = forward(waveforms, letters)
        losses.append(float(loss))
        for frames, text in zip(likeliest.tolist(), letters.tolist(), strict=True):
            said = tokenizer.decode(text, group_tokens=False).split()
            errors += edit_distance(tokenizer.decode(frames).split(), said)
            words += len(said)
    return f"test loss {np.mean(losses):.3f}, word error rate {errors / words:.1%}"


def train_in_penlight(module: penlight.TrainingModule, batches: list[Batch]) -> None:
    optimizer = penlight.AdamW(module.named_parameters(), lr=LEARNING_RATE)
    schedule = penlight.CosineAnnealingLR(optimizer, len(batches))
    for batch in batches:
        module.step(optimizer, *batch)
        schedule.step()


def train_in_pytorch(model: nn.Module, batches: list[Batch]) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
    for batch in batches:
        optimizer.zero_grad()
        model(*batch)[0].backward()
        optimizer.step()
        schedule.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/finetune_wav2vec2"))
    parser.add_argument("--steps", type=int, default=30, help=f"of {BATCH_SIZE} clips each")
    parser.add_argument("--layers", type=int, default=4, choices=range(1, 13), help="that train")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    random.seed(0)
    texts = [" ".join(words) for words in itertools.product(VERBS, OWNERS, THINGS)]
    random.shuffle(texts)
    held_out, others = texts[:40], texts[40:]
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    test = make_batches(held_out, TEST_VOICES, tokenizer)
    spoken = random.choices(others, k=options.steps * BATCH_SIZE)
    batches = make_batches(spoken, TRAINING_VOICES, tokenizer)

    # At the desk.
    model = Recognizer(Wav2Vec2ForCTC.from_pretrained(MODEL), options.layers).eval()
    penlight.export(model, tuple(x[:2] for x in batches[0]), options.out / "model.pt2")

    # On the device.
    module = penlight.TrainingModule.load(options.out / "model.pt2")
    print(f"before: {evaluate(module.forward, test, tokenizer)}")
    start = time.perf_counter()
    train_in_penlight(module, batches)
    seconds = time.perf_counter() - start
    print(f"Penlight: {evaluate(module.forward, test, tokenizer)}, after {seconds:.0f} s")
    module.save_weights(options.out / "weights.safetensors", changing_only=True)

    start = time.perf_counter()
    train_in_pytorch(model, batches)
    seconds = time.perf_counter() - start
    print(f"PyTorch: {evaluate(model, test, tokenizer)}, after {seconds:.0f} s")


if __name__ == "__main__":
    main()
