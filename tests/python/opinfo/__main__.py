"""Judges Penlight by every float32 entry of PyTorch's OpInfo database."""

import argparse
import collections
import re
import sys
import warnings
from pathlib import Path

import torch

from opinfo.judge import REFUSED, Verdict, is_expected, judge_entry
from opinfo.samples import ENTRIES, record_entry

CACHE = Path(__file__).parents[3] / "build" / f"opinfo-{torch.__version__}"


def main():
    parser = argparse.ArgumentParser(prog="python -m opinfo", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="judge only the entries that match")
    parser.add_argument("--samples", type=int, help="the most samples of one entry (default: all)")
    options = parser.parse_args()

    warnings.simplefilter("ignore", UserWarning)  # PyTorch's, about its own samples
    counts = collections.Counter()
    samples = faults = 0
    for name in filter(re.compile(options.pattern).match, ENTRIES):
        if folders := record_entry(name, CACHE, options.samples):
            outcome = judge_entry(name, folders)
            samples += len(folders)
            counts[outcome.verdict] += 1
            if name in REFUSED and outcome.verdict == Verdict.PASSED:
                print(f"{name} passes these samples; if it passes all, take it out of refused.txt")
            if not is_expected(name, outcome):
                faults += 1
                print(f"{outcome.verdict.name:8}{name}, {outcome.detail:.400}", flush=True)

    verdicts = ", ".join(f"{counts[verdict]} {verdict.name.lower()}" for verdict in Verdict)
    print(f"{samples} samples of {counts.total()} entries: {verdicts}")
    return int(faults > 0)


sys.exit(main())
