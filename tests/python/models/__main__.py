"""Compares models with eager PyTorch, and prints the worst relative L2 errors.

From tests/python: `python -m models full` or `python -m models families`.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import torch

from . import agreement, families, listed


def batch_norms(model):
    return [part for part in model.modules() if isinstance(part, torch.nn.BatchNorm2d)]


def freeze_statistics(case):
    """At those of the batch: with the initial ones, a deep net's activations die out."""
    for norm in batch_norms(case.model):
        norm.momentum = 1.0
    with torch.no_grad():
        case.model(**case.inputs)
    for norm in batch_norms(case.model):
        norm.eval()


def report(label, case, route):
    with tempfile.TemporaryDirectory() as folder:
        measures = agreement.measure_route(case, route, Path(folder, "model.pt2"))
    cells = [
        f"{kind} {error:.0e}" + (f" (PyTorch moves {moved:.0e})" if moved else "")
        for kind, (error, _, moved) in measures.items()
    ]
    wrong = [found.tensor for found in measures.values() if not found.agrees()]
    print(
        f"{label}, {route}.export:", ", ".join(cells), *(f"WRONG: {x}" for x in wrong), flush=True
    )
    return not wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=["full", "families"])
    parser.add_argument("names", nargs="*", help="by default, all of the set")
    parser.add_argument("--route", choices=["torch", "penlight"], default="penlight")
    options = parser.parse_args()
    full = options.set == "full"
    builders = listed.MODELS if full else families.MODELS
    results = []
    for name in options.names or builders:
        torch.manual_seed(0)
        case = builders[name](full)
        results.append(report(name, case, options.route))
        if full and batch_norms(case.model):
            freeze_statistics(case)
            results.append(report(f"{name} with frozen BatchNorm", case, options.route))
    print(f"{sum(results)} of {len(results)} agree")
    return 0 if all(results) else 1


sys.exit(main())
