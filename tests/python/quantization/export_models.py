"""Quantises the kept models with PT2E: export_models.py [FOLDER]. Needs ExecuTorch and torchao.

Each model is saved as a .pt2, a plain .pte and a delegated .pte, with inputs and what PyTorch and
XNNPACK give for them.
"""

import copy
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.kernels import quantized  # noqa: F401  (the operators' out variants)
from executorch.runtime import Runtime
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

KEPT = Path(__file__).parents[2] / "data" / "quantization"


class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU6())
        self.depthwise = nn.Conv2d(16, 16, 3, padding=1, groups=16)
        self.branch = nn.Conv2d(16, 8, 1)
        self.head = nn.Linear(24, 10)

    def forward(self, x):
        x = self.stem(x)
        x = F.max_pool2d(x + F.relu(self.depthwise(x)), 2)
        x = torch.cat([x, self.branch(x)], 1)
        return self.head(F.adaptive_avg_pool2d(x, 1).flatten(1))


def vectors():
    return nn.Sequential(nn.Linear(12, 20), nn.ReLU(), nn.Linear(20, 6))


MODELS = {
    "images": (Images, (2, 3, 12, 12), {"is_per_channel": True}),
    "vectors": (vectors, (2, 5, 12), {"is_per_channel": False}),
    "dynamic": (vectors, (1, 12), {"is_per_channel": True, "is_dynamic": True}),
}


def quantize(model, x, options):
    quantizer = xnnpack.XNNPACKQuantizer()
    quantizer.set_global(xnnpack.get_symmetric_quantization_config(**options))
    observed = prepare_pt2e(torch.export.export(model.eval(), (x,)).module(), quantizer)
    observed(x)
    return convert_pt2e(observed)


def lower(program, partitioners):
    config = EdgeCompileConfig(_check_ir_validity=False)
    edge = to_edge_transform_and_lower(
        copy.deepcopy(program), partitioner=partitioners, compile_config=config
    )
    return edge.to_executorch().buffer


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, (make, shape, options) in MODELS.items():
        torch.manual_seed(0)
        x = torch.randn(shape)
        model = quantize(make(), x, options)
        program = torch.export.export(model, (x,))
        delegated = lower(program, [XnnpackPartitioner()])
        (folder / f"{name}.pte").write_bytes(lower(program, None))
        (folder / f"{name}_xnnpack.pte").write_bytes(delegated)
        for node in program.graph.nodes:  # they name this machine's files
            for key in ("stack_trace", "from_node"):
                node.meta.pop(key, None)
        torch.export.save(program, folder / f"{name}.pt2")
        (peer,) = Runtime.get().load_program(delegated).load_method("forward").execute([x])
        np.savez(folder / f"{name}.npz", input=x, torch=model(x).detach(), xnnpack=peer)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else KEPT)
