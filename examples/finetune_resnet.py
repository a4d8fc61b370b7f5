"""Fine-tunes the head of a pretrained ResNet-18 on a small part of Fashion-MNIST."""

import argparse
import gzip
import os
from pathlib import Path

import numpy as np
import penlight
import timm
import torch
from safetensors.torch import load_file
from torch import nn

BATCH_SIZE = 32


class Classifier(nn.Module):
    """Takes the grey bytes as they are stored, so that the app has no preprocessing to copy."""

    def __init__(self) -> None:
        super().__init__()
        self.resnet = timm.create_model("hf_hub:timm/resnet18.a1_in1k", True, num_classes=10)
        self.mean = torch.tensor(self.resnet.pretrained_cfg["mean"]).view(3, 1, 1)
        self.deviation = torch.tensor(self.resnet.pretrained_cfg["std"]).view(3, 1, 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        large = nn.functional.interpolate(images[:, None] / 255, size=96, mode="bilinear")
        scores: torch.Tensor = self.resnet((large - self.mean) / self.deviation)
        return scores


def read_idx(path: Path, header_size: int) -> torch.Tensor:
    data = path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
    return torch.tensor(np.frombuffer(data, np.uint8, offset=header_size))


def read_part(folder: Path, part: str, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    images = read_idx(folder / f"{part}-images-idx3-ubyte", 16).view(-1, 28, 28)
    return images[:count], read_idx(folder / f"{part}-labels-idx1-ubyte", 8)[:count].long()


def accuracy(scores: list[torch.Tensor], labels: torch.Tensor) -> str:
    return f"{(torch.cat(scores).argmax(1) == labels).double().mean():.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    folder = os.environ.get("PENLIGHT_FASHION_MNIST")
    parser.add_argument("--data", type=Path, default=folder, required=not folder, help="IDX files")
    parser.add_argument("--out", type=Path, default=Path("build/finetune_resnet"))
    parser.add_argument("--images", type=int, default=2000, help="how many to train on")
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    images, labels = read_part(options.data, "train", options.images)
    test_images, test_labels = read_part(options.data, "t10k", 500)
    test_batches = torch.split(test_images, BATCH_SIZE)

    # At the desk. Eval mode keeps the statistics of the frozen BatchNorm layers.
    torch.manual_seed(0)
    model = Classifier().eval().requires_grad_(False)
    model.resnet.fc.requires_grad_(True)
    penlight.export(model, images[:1], options.out / "model.pt2")

    # On the device.
    module = penlight.TrainingModule.load(options.out / "model.pt2", loss="cross_entropy")
    optimizer = penlight.AdamW(module.named_parameters(), lr=5e-3)
    for epoch in range(1, options.epochs + 1):
        batches = torch.split(torch.randperm(len(images)), BATCH_SIZE)
        losses = [module.step(optimizer, images[rows], labels[rows])[0] for rows in batches]
        scores = [torch.from_numpy(module.forward(batch)[0]) for batch in test_batches]
        print(f"epoch {epoch}: loss {np.mean(losses):.3f}, test {accuracy(scores, test_labels)}")
    module.save_weights(options.out / "head.safetensors", changing_only=True)

    # Back at the desk.
    model.load_state_dict(load_file(options.out / "head.safetensors"), strict=False)
    scores = [model(batch) for batch in test_batches]
    print(f"test accuracy of that head in PyTorch: {accuracy(scores, test_labels)}")


if __name__ == "__main__":
    main()
