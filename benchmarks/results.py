"""What a run of the benchmark found, as JSON and as Markdown tables."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

PYTORCH_MODES = ("eager", "channels_last", "compile")
MODES = ("penlight", *PYTORCH_MODES, "executorch")


@dataclass
class Row:
    """One workload on one number of threads."""

    workload: str
    threads: int
    peak_gflops: float
    sustained_gflops: float
    """The mean rate of the loop whose best is the peak."""
    figures: dict[str, dict[str, float]] = field(default_factory=dict)
    """By mode: `step_ms`, `peak_rss_mib`, and for Penlight all that `penlight bench` gives."""
    failures: dict[str, str] = field(default_factory=dict)

    def figure(self, mode: str | None, name: str = "step_ms") -> float | None:
        return self.figures.get(mode or "", {}).get(name)

    def best_pytorch(self) -> str | None:
        measured = [mode for mode in PYTORCH_MODES if mode in self.figures]
        return min(measured, key=lambda mode: self.figures[mode]["step_ms"], default=None)

    def speedup(self, mode: str | None) -> float | None:
        theirs, ours = self.figure(mode), self.figure("penlight")
        return theirs / ours if theirs and ours else None

    def percent_of_peak(self) -> float | None:
        flops, step_ms = self.figure("penlight", "flops"), self.figure("penlight")
        return 100 * flops / (1e6 * step_ms * self.peak_gflops) if flops and step_ms else None


@dataclass
class Results:
    machine: str
    rows: list[Row] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=2) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        return Results(saved["machine"], [Row(**row) for row in saved["rows"]])


def cell(value: float | None, unit: str = "") -> str:
    if value is None:
        return "-"
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + unit


def cells(row: Row) -> dict[str, str]:
    best = row.best_pytorch()
    return {
        "Workload": row.workload,
        **{mode: cell(row.figure(mode)) for mode in MODES},
        "Against PyTorch's best": cell(row.speedup(best), "x"),
        "Against ExecuTorch": cell(row.speedup("executorch"), "x"),
        "Share of peak": cell(row.percent_of_peak(), "%"),
        "Peak MiB": cell(row.figure("penlight", "peak_rss_mib")),
        "PyTorch's MiB": cell(row.figure(best, "peak_rss_mib")),
        "Load to first step": cell(row.figure("penlight", "load_to_first_step_ms")),
    }


def table(rows: list[Row]) -> list[str]:
    """Without the columns that nothing was measured for."""
    body = [cells(row) for row in rows]
    columns = [[name, *(line[name] for line in body)] for name in body[0]]
    columns = [column for column in columns if set(column[1:]) != {"-"}]
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in columns]
    header, *lines = zip(*padded, strict=True)
    rule = ["-" * len(name) for name in header]
    return ["| " + " | ".join(line) + " |" for line in [header, rule, *lines]]


def markdown(results: Results) -> str:
    lines = [f"{results.machine}. Times are in milliseconds."]
    for threads in sorted({row.threads for row in results.rows}):
        rows = [row for row in results.rows if row.threads == threads]
        peak = max(row.peak_gflops for row in rows)
        sustained = statistics.mean(row.sustained_gflops for row in rows)
        rates = f"Peak FMA rate: {peak:.0f} GFLOP/s; {sustained:.0f} on average."
        lines += ["", f"Threads: {threads}. {rates}", "", *table(rows)]
        if speedups := [speedup for row in rows if (speedup := row.speedup(row.best_pytorch()))]:
            mean = statistics.geometric_mean(speedups)
            lines += ["", f"Geometric mean against PyTorch's best: {cell(mean, 'x')}."]
    failures = {
        f"- {row.workload}, {mode}: {reason}": None
        for row in results.rows
        for mode, reason in row.failures.items()
    }
    if failures:
        lines += ["", "Not measured:", *failures]
    return "\n".join(lines) + "\n"
