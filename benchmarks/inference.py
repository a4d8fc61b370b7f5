"""Times float32 inference at 224 by 224, batch 1, beside ExecuTorch with XNNPACK.

Run it with a Python that has executorch and torchvision, and `penlight` on the path.
"""

import argparse
import tempfile
from pathlib import Path

import torch
import torchvision
from command import bench
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.extension.pybindings import portable_lib
from measure import median_ms

ROUNDS = 5
SECONDS = 0.5


def compare(name: str, threads: int, folder: Path) -> tuple[float, float]:
    """The fastest round of the peer's, and of ours."""
    image = (torch.randn(1, 3, 224, 224),)
    program = torch.export.export(torchvision.models.get_model(name).eval(), image)
    path = folder / f"{name}.pt2"
    torch.export.save(program, path)
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    contents = lowered.to_executorch().buffer
    peer = portable_lib._load_for_executorch_from_buffer(contents)
    theirs, ours = [], []
    for _ in range(ROUNDS):
        theirs.append(median_ms(lambda: peer.forward(image), SECONDS))
        ours.append(bench(path, "--forward", "--threads", threads, "--seconds", SECONDS)["step_ms"])
    return min(theirs), min(ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    threads = parser.parse_args().threads
    portable_lib._unsafe_reset_threadpool(threads)
    print("| Model | XNNPACK, ms | Penlight, ms | Speed-up |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("mobilenet_v2", "resnet18"):
            theirs, ours = compare(name, threads, Path(folder))
            print(f"| {name} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.2f} |")


if __name__ == "__main__":
    main()
