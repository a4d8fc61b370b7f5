"""operator_seeds.py FOLDER writes a .pt2 for each row of the operators' tests, for the fuzzer."""

import importlib
import json
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TESTS = Path(__file__).parents[1] / "python"
TABLES = ("elementwise", "layers", "reductions", "shapes", "programs", "core_forms")


def rows() -> Iterator[tuple[Any, ...]]:
    for table in TABLES:
        for name, test in vars(importlib.import_module(f"operators.test_{table}")).items():
            if name.startswith("test_") and "pytorch" in name:
                yield from test.pytestmark[0].args[1]


def without_notes(document: bytes) -> str:
    """Most of a graph is stack traces and the types of results, which decide nothing."""
    program = json.loads(document)
    graph = program["graph_module"]["graph"]
    inputs = {item.get("as_tensor", {}).get("name") for item in graph["inputs"]}
    graph["tensor_values"] = {k: v for k, v in graph["tensor_values"].items() if k in inputs}
    graph["nodes"] = [{k: n[k] for k in ("target", "inputs", "outputs")} for n in graph["nodes"]]
    return json.dumps(program, separators=(",", ":"))


def write_seed(model: Path, seed: Path) -> None:
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(seed, "w") as target:
        for name in source.namelist():
            if name.endswith("models/model.json"):
                target.writestr(name, without_notes(source.read(name)))
            elif "/data/weights" in name or "/constants" in name or name.endswith("_format"):
                target.writestr(name, source.read(name))


if __name__ == "__main__":
    sys.path.insert(0, str(TESTS))
    from comparison.recording import record, with_tensors

    for index, (function, *inputs) in enumerate(rows()):
        if not (seed := Path(sys.argv[1], f"operators_{index}.pt2")).exists():
            with tempfile.TemporaryDirectory() as folder:
                record(function, with_tensors(inputs), Path(folder))
                write_seed(Path(folder, "model.pt2"), seed)
