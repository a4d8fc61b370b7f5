"""Times several jobs in one process, in turns, so that a noisy machine treats them alike."""

import statistics
import time
from collections.abc import Callable, Mapping

TURNS = 7


def median_ms(jobs: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, float]:
    """Each job gets about this long in all."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(TURNS):
        for name, job in jobs.items():
            # The threads of the job before spin for a while.
            time.sleep(0.05)
            job()
            end = time.perf_counter() + seconds / TURNS
            while (start := time.perf_counter()) < end:
                job()
                times[name].append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(all_) for name, all_ in times.items()}
