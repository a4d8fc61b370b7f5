"""Exports the tests' files with ExecuTorch: pte_export.py [FOLDER]. See docs/executorch.md."""

import sys
from pathlib import Path

import pte_models as models
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from pte_cases import CASES, KEPT, Case
from torch.export.experimental import _export_forward_backward

WEIGHTS = "_default_external_constant"


def lower(programs, delegated=False, **options):
    edge = to_edge_transform_and_lower(
        programs,
        partitioner=[XnnpackPartitioner()] if delegated else None,
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    return edge.to_executorch(ExecutorchBackendConfig(**options))


def trace(case: Case):
    inputs = case.inputs()
    batch = {0: torch.export.Dim("batch", max=case.shape[0])}
    shapes = [batch] * len(inputs) if case.dynamic else None
    program = torch.export.export(case.model(), inputs, dynamic_shapes=shapes)
    if case.delegated and case.external:
        for node in program.graph.find_nodes(op="placeholder"):
            node.meta["custom"] = {"delegate_constant_tag": WEIGHTS}
    return _export_forward_backward(program) if case.classes else program


def export(case: Case):
    return lower(
        trace(case),
        case.delegated,
        external_constants=case.external,
        external_mutable_weights=case.external,
        emit_mutable_buffer_names=case.stores_buffers,
        passes=[InitializedMutableBufferPass(["running", "tracked"])]
        if case.stores_buffers
        else [],
    )


def save(program, path: Path):
    path.write_bytes(program.buffer)
    for weights in program._tensor_data.values():
        path.with_suffix(".ptd").write_bytes(bytes(weights))


def special_programs():
    """Those whose methods or inputs a Case cannot describe."""
    xor = CASES["xor"]
    predict = torch.export.export(xor.model().net, xor.inputs()[:1])
    yield "methods", lower({"train": trace(xor), "predict": predict})

    cache = torch.export.export(models.Cache(), (torch.ones(1, 4), torch.tensor([0])))
    yield "cache", lower(cache)
    yield "cache_in_place", lower(cache, run_reinplace_pass=True)

    x = torch.ones(2)
    yield "keywords", lower(torch.export.export(models.Keywords(), (x, 3), {"mask": x.clone()}))

    half = torch.export.export(torch.nn.Linear(2, 2).half(), (torch.ones(1, 2).half(),))
    yield "xnnpack_half", lower(half, delegated=True)


def main(folder: Path):
    folder.mkdir(parents=True, exist_ok=True)
    for name, case in CASES.items():
        save(export(case), folder / f"{name}.pte")
    for name, program in special_programs():
        save(program, folder / f"{name}.pte")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else KEPT)
