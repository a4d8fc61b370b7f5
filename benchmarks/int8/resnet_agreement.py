"""Quantises a pretrained ResNet-18 with PT2E, and compares Penlight's top class with PyTorch's.

    python benchmarks/int8/resnet_agreement.py FOLDER...   # of images; needs torchao and timm

PyTorch's quantised model is computed in float32, so its sums are not exact and a few of its
results round the other way. To show how much that alone changes, PyTorch is also compared with
itself without oneDNN, which adds in another order.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import penlight
import timm
import torch
from PIL import Image, ImageOps
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86
from torchvision.transforms import functional

BATCH = 8
CALIBRATION_BATCHES = 2
REQUIRED = 0.98


def read_image(path: Path) -> torch.Tensor:
    """Padded to a square, with white behind whatever is transparent."""
    picture = Image.open(path).convert("RGBA")
    picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    pixels = functional.to_tensor(ImageOps.pad(picture.convert("RGB"), (224, 224), color="white"))
    normalized: torch.Tensor = functional.normalize(
        pixels, timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    )
    return normalized


def read_batches(folders: list[Path], count: int) -> list[torch.Tensor]:
    """Whole batches, in a shuffled but fixed order. Drawings, filed as cartoons, are left out."""
    paths = sorted(
        path
        for folder in folders
        for path in folder.rglob("*")
        if path.suffix.lower() in {".jpeg", ".jpg", ".png"} and "cartoon" not in path.parts
    )
    order = torch.randperm(len(paths), generator=torch.Generator().manual_seed(0))
    order = order[: min(count, len(paths)) // BATCH * BATCH]
    return [torch.stack([read_image(paths[i]) for i in rows]) for rows in order.view(-1, BATCH)]


def quantize(model: torch.nn.Module, batches: list[torch.Tensor]) -> torch.nn.Module:
    quantizer = x86.X86InductorQuantizer()
    quantizer.set_global(x86.get_default_x86_inductor_quantization_config())
    observed = prepare_pt2e(torch.export.export(model, (batches[0],)).module(), quantizer)
    for batch in batches:
        observed(batch)
    converted: torch.nn.Module = convert_pt2e(observed)
    return converted


def agreement(name: str, scores: list[torch.Tensor], reference: list[torch.Tensor]) -> float:
    ours, theirs = torch.cat(scores), torch.cat(reference)
    same = ours.argmax(1) == theirs.argmax(1)
    share = same.double().mean().item()
    difference = (ours - theirs).abs().mean()
    print(f"{name:28} {same.sum()} of {len(same)} ({share:.1%}); logits differ by {difference:.4f}")
    return share


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description="Compares int8 ResNet-18 with PyTorch's.")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--images", type=int, default=304)
    options = parser.parse_args()
    batches = read_batches(options.folders, options.images + CALIBRATION_BATCHES * BATCH)
    if len(batches) <= CALIBRATION_BATCHES:
        parser.error(f"found fewer than {(CALIBRATION_BATCHES + 1) * BATCH} images")

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    quantized = quantize(model, batches[:CALIBRATION_BATCHES])
    batches = batches[CALIBRATION_BATCHES:]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "resnet18.pt2"
        torch.export.save(torch.export.export(quantized, (batches[0],)), path)
        with penlight.Module.load(path) as module:
            ours = [torch.tensor(module.forward(batch.numpy())[0]) for batch in batches]

    print("The same top class as PyTorch's int8 model:")
    reference = [quantized(batch) for batch in batches]
    share = agreement("Penlight", ours, reference)
    agreement("PyTorch in float32", [model(batch) for batch in batches], reference)
    with torch.backends.mkldnn.flags(enabled=False):
        agreement("PyTorch int8 without oneDNN", [quantized(batch) for batch in batches], reference)
    sys.exit(share < REQUIRED)


if __name__ == "__main__":
    main()
