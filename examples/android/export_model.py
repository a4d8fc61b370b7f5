"""Writes the model that the app ships: it sorts notes into folders by a few common words."""

import zlib
from pathlib import Path

import penlight
import torch
import torch.nn.functional as F
from torch import nn

BUCKETS = 1024
MOST_FOLDERS = 8
WORDS_BY_FOLDER = [
    "meeting report deadline client slides budget",
    "laundry dinner garden plumber kids vacuum",
    "buy milk bread order shoes eggs",
]


def features(text: str) -> torch.Tensor:
    """A bag of hashed words, as in Classifier.kt."""
    bag = torch.zeros(BUCKETS)
    bag[[zlib.crc32(word.encode()) % BUCKETS for word in text.split()]] = 1
    return bag


def with_spare_classes(head: nn.Linear, classes: int) -> nn.Linear:
    """The new classes have next to no probability, until the device trains on their labels."""
    spare = classes - head.out_features
    wider = nn.Linear(head.in_features, classes)
    wider.weight.data = F.pad(head.weight.data, (0, 0, 0, spare))
    wider.bias.data = F.pad(head.bias.data, (0, spare), value=-10)
    return wider


def main() -> None:
    torch.manual_seed(0)
    head = nn.Linear(32, len(WORDS_BY_FOLDER))
    model = nn.Sequential(nn.Linear(BUCKETS, 32), nn.ReLU(), nn.Dropout(0.1), head)
    pairs = [(word, i) for i, words in enumerate(WORDS_BY_FOLDER) for word in words.split()]
    bags = torch.stack([features(word) for word, _ in pairs])
    folders = torch.tensor([folder for _, folder in pairs])
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for _ in range(50):
        optimizer.zero_grad()
        torch.autograd.backward(F.cross_entropy(model(bags), folders))
        optimizer.step()

    model[-1] = with_spare_classes(head, MOST_FOLDERS)

    assets = Path(__file__).parent / "app/src/main/assets"
    assets.mkdir(exist_ok=True)
    # torch.export.save would put this machine's paths, and the example batch, into the APK.
    penlight.export(model, (bags,), assets / "notes.pt2")


if __name__ == "__main__":
    main()
