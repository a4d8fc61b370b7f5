"""A seeded part of what `python -m opinfo` judges."""

import random

from opinfo.judge import Verdict, is_set_aside, judge_entry
from opinfo.samples import ENTRIES, record_entry


def test_nine_entries_in_ten_pass_and_the_rest_are_refused(tmp_path):
    names = random.Random(0).sample([name for name in ENTRIES if not is_set_aside(name)], 80)
    recorded = {name: record_entry(name, tmp_path, limit=2) for name in names}
    outcomes = {name: judge_entry(name, folders) for name, folders in recorded.items() if folders}
    assert {name: o for name, o in outcomes.items() if o.verdict > Verdict.REFUSED} == {}
    passed = [name for name, outcome in outcomes.items() if outcome.verdict == Verdict.PASSED]
    assert len(passed) >= 0.9 * len(outcomes) > 60
