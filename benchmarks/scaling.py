"""Ten times the input, in runs and in layers, through each step of the API."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import npuprof
from benchmarks.harness import Row, side_by_side
from benchmarks.synthetic import timeline_ops

SIZES = {"runs": ((100, 1_000), (1_000, 1_000)), "layers": ((20, 5_000), (20, 50_000))}
STEPS = {
    "report": lambda profile, folder: repr(profile),
    "--by": lambda profile, folder: [profile.by(grouping) for grouping in ("type", "block", "engine")],
    "--json": lambda profile, folder: profile.to_dict(),
    "--html": lambda profile, folder: profile.to_html(folder / "r.html", force=True),
    "Perfetto": lambda profile, folder: profile.export(folder / "t.pftrace", force=True),
    "CSV": lambda profile, folder: profile.export(folder / "t.csv", force=True),
    "diff": lambda profile, folder: repr(npuprof.diff(profile, profile)),
}


def _open_and(step, folder: Path) -> None:
    step(npuprof.load(folder), folder)


def _peak_bytes(work) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure() -> list[Row]:
    rows = []
    for grown, sizes in SIZES.items():
        with tempfile.TemporaryDirectory() as scratch:
            folders = [
                npuprof.from_frame(timeline_ops(*size), bandwidth="12GB/s").save(Path(scratch, str(size)))
                for size in sizes
            ]
            times, memories = {}, {}
            for name, step in STEPS.items():
                small, large = (partial(_open_and, step, folder) for folder in folders)
                times[name] = side_by_side(large, small, repeats=3).ratio
                memories[name] = _peak_bytes(large) / _peak_bytes(small)
        worst = [(max(ratios.values()), max(ratios, key=ratios.get)) for ratios in (times, memories)]
        result = "at worst {:.1f} times the time ({}) and {:.1f} times the memory ({})".format(*worst[0], *worst[1])
        work = f"Opening a million ops, with ten times the {grown}, then each of {', '.join(STEPS)}"
        rows.append(Row(work, "100,000 ops", result, "12 times or less", max(worst)[0] <= 12))
    return rows
