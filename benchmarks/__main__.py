"""Prints the speed table of docs/performance.md: `python -m benchmarks [NAME...]`. Linux only."""

import sys
from importlib import import_module

NAMES = (
    "vela_run",
    "vela_grid",
    "runtimes",
    "collection",
    "onnxruntime_latency",
    "record_overhead",
    "boards",
    "language_model",
    "perfetto_export",
    "trace_json",
    "onnxruntime_profile",
    "model_graph",
    "driver_records",
    "records",
    "large_profile",
    "commands",
    "html_report",
    "timeline_redraw",
    "scaling",
    "formats",
)

print("| Work | Baseline | Goal | Result |\n|---|---|---|---|")
for name in sys.argv[1:] or NAMES:
    for row in import_module(f"benchmarks.{name}").measure():
        print(
            f"| {row.work} | {row.baseline} | {row.goal} | {row.result}{'' if row.met else ' (**missed**)'} |",
            flush=True,
        )
