"""Replays recorded OpInfo samples, and gives each entry a verdict."""

import enum
import re
from dataclasses import dataclass
from pathlib import Path

import penlight
from comparison.replay import replay

# The entries that have a sample which Penlight refuses. Any other refusal is a fault.
REFUSED = set(Path(__file__).with_name("refused.txt").read_text().split())

# PyTorch leaves the elements of these undefined.
UNDEFINED = r"(new_)?empty"


class Verdict(enum.IntEnum):
    """An entry gets the worst verdict among its samples."""

    PASSED = 0
    REFUSED = 1  # as unsupported, by name
    FAILED = 2  # with any other error
    WRONG = 3


@dataclass(frozen=True, order=True)
class Outcome:
    verdict: Verdict
    detail: str = ""


def is_expected(name, outcome):
    return outcome.verdict <= (Verdict.REFUSED if name in REFUSED else Verdict.PASSED)


def judge_sample(name, folder):
    try:
        replay(folder, defined=not re.match(UNDEFINED, name))
    except penlight.UnsupportedError as error:
        return Outcome(Verdict.REFUSED, f"sample {folder.name}: {error}")
    except penlight.Error as error:
        return Outcome(Verdict.FAILED, f"sample {folder.name}: {error}")
    except AssertionError as error:
        return Outcome(Verdict.WRONG, f"sample {folder.name}: {' '.join(str(error).split())}")
    return Outcome(Verdict.PASSED)


def judge_entry(name, folders):
    return max(judge_sample(name, folder) for folder in folders)
