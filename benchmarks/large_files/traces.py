"""The JSON files and binary buffers that runtimes write."""

import json
import struct
from collections.abc import Iterator
from typing import Any

from benchmarks.large_files import Files, channels, layer_name, time_us
from tests.parsers import intel_files

_MOBILINT_PHASES = ("convert to buffer", "lock core", "copy to npu", "run npu", "unlock core", "copy from npu")
_UNUSED_ID = 2**32 - 1


def _timeline(layers: int, run: int, start_us: int = 0) -> Iterator[tuple[int, int, int]]:
    """Each layer with its start and its time, one after another."""
    for layer in range(layers):
        yield layer, start_us, time_us(layer, run)
        start_us += time_us(layer, run)


def onnxruntime(layers: int, runs: int) -> Files:
    """A profile of the CPU provider."""
    events: list[dict[str, Any]] = []
    common, first_us = {"pid": 1, "tid": 1, "ph": "X"}, 100
    for run in range(runs):
        for layer, start_us, spent_us in _timeline(layers, run, first_us + 1):
            depth = channels(layer)
            args = {
                "op_name": "Conv",
                "provider": "CPUExecutionProvider",
                "node_index": str(layer),
                "input_type_shape": [{"float": [1, depth, 40, 40]}, {"float": [depth, depth, 1, 1]}],
                "output_type_shape": [{"float": [1, depth, 40, 40]}],
                **dict.fromkeys(("activation_size", "output_size"), str(depth * 6400)),
                "parameter_size": str(4 * depth**2),
            }
            name = f"{layer_name(layer)}_kernel_time"
            events.append({"cat": "Node", **common, "dur": spent_us, "ts": start_us, "name": name, "args": args})
        run_us = start_us + spent_us + 1 - first_us
        events.append({"cat": "Session", **common, "dur": run_us, "ts": first_us, "name": "model_run", "args": {}})
        first_us += run_us + 10
    return {"profile.json": "[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n"}


def ryzen_ai(layers: int, runs: int) -> Files:
    """AI Analyzer's timer records, and the names that they stand for."""
    events = [
        {"id": 2 * layer + end, "name": f"subgraph_({layer_name(layer)})", "op_type": "conv2d-fix", "start": not end}
        for layer in range(layers)
        for end in (0, 1)
    ]
    records = [
        {"id": 2 * layer + end, "cycle": 1000 * (start_us + end * spent_us) - end}
        for run in range(runs)
        for layer, start_us, spent_us in _timeline(layers, run, run * layers * 500)
        for end in (0, 1)
    ]
    return {
        "record_timer_ts.json": json.dumps({"header": {"clock_freq_MHz": 1000}, "record_timer_ts": records}),
        "dpu_timestamp_info.json": json.dumps({"events": events}),
    }


def mobilint(layers: int, runs: int) -> Files:
    """A trace of qb Runtime, which has only the phases of each run."""
    inside = [(name, mark) for name in _MOBILINT_PHASES for mark in "BE"]
    events = [
        {"name": name, "cat": "", "ph": mark, "pid": 7, "tid": 7, "ts": run * 10_000 + step * 500 + time_us(step, run)}
        for run in range(runs)
        for step, (name, mark) in enumerate([("infer", "B"), *inside, ("infer", "E")])
    ]
    return {"trace.json": json.dumps(events)}


def graphcore(layers: int, runs: int) -> Files:
    """An export of a Poplar profile, in which exchanges and compute sets take turns."""
    rows = [
        (run, layer, 0, 1000 * start_us, 1000 * (start_us + spent_us), 4096, 4096, 900_000 * spent_us, 1472)
        for run in range(runs)
        for layer, start_us, spent_us in _timeline(layers, run)
    ]
    columns = ("run", "program", "ipu", "start", "end", "data_in", "data_out", "tile_cycles", "active_tiles")
    export = {
        "npuprof_graphcore": 1,
        "poplar": "3.4.0",
        "instrumentation": "Tile",
        "clock_hz": 1e9,
        "tile_capacity_bytes": 638_976,
        "tile_used_bytes": [400_000] * 1472,
        "always_live_bytes": 10**8,
        "liveness_names": [layer_name(layer) for layer in range(layers)],
        "liveness_bytes": [1600 * channels(layer) for layer in range(layers)],
        "runs": [{"name": "main", "microseconds": 250 * layers}] * runs,
        "programs": [
            {"name": layer_name(layer // 2), "type": "OnTileExecute" if layer % 2 else "DoExchange"}
            for layer in range(layers)
        ],
        "steps": dict(zip(columns, zip(*rows, strict=True), strict=True)),
    }
    return {"profile.json": json.dumps(export)}


def qnn_summary(layers: int, runs: int) -> Files:
    """A QHAS file for each run, with four hardware ops to a layer."""
    files: Files = {}
    for run in range(runs):
        tasks = [
            {
                **{"htp": 0, "tid": 256, "htp_op": "q::ConvLayer_s1.opt", "dtype": "QUInt8", "hmx": True},
                **{"qnn_op": layer_name(task // 4), "qnn_op_type": "Conv2d", "dims": [1, 8, 40, channels(task // 4)]},
                **{"start_cycle": 1000 * start_us, "cycles": 1000 * spent_us},
                **{"num_dominant_path_cycles": 1000 * spent_us, "dram_read": 4096, "dram_write": 0},
                **dict.fromkeys(("vtcm_read", "vtcm_write"), 320 * channels(task // 4)),
            }
            for task, start_us, spent_us in _timeline(layers, run)
        ]
        total_us = sum(time_us(task, run) for task in range(layers))
        core = {"timeline_cycles": 1000 * total_us, "graph_execute_us": total_us, "htp_nodes": layers}
        tables = {"htp_overall_summary": {"data": [core]}, "htp_op_instances": {"data": tasks}}
        files[f"run{run}.json"] = json.dumps({"header": {"artifact_type": "QHAS"}, "data": tables})
    return files


def qnn_trace(layers: int, runs: int) -> Files:
    """The viewer's Chrome trace for each run, which lists every op in two views."""
    files: Files = {}
    for run in range(runs):
        events = []
        for task, start_us, spent_us in _timeline(layers, run):
            args = {"ID": hex(task), "HTP Op Type": "q::ConvLayer_s1.opt", "Flags": ["uses_hmx"]}
            args |= {"QNN Op Type": "Conv2d", "QNN Op Name": layer_name(task // 4)}
            cycles = {"Start Cycle": start_us, "Duration (cycles)": spent_us, "Dominant Path Cycles": spent_us}
            events += [{"ph": "X", "tid": 256, "pid": view, "args": args | cycles} for view in (0, 2)]
        files[f"run{run}.json"] = json.dumps({"header": {"artifact_type": "OP_TRACE"}, "traceEvents": events})
    return files


def intel_trace(layers: int, runs: int) -> Files:
    """A JSON report for each run, in which transfers and DPU tasks take turns."""
    files: Files = {}
    for run in range(runs):
        events = [{"name": "process_name", "ph": "M", "pid": 1, "args": {"name": "Cluster (0)"}}]
        for task, start_us, spent_us in _timeline(layers, run):
            shape = f"[1x{channels(task // 2)}x40x40xf16]"
            transfer = {"Source memory:": "DDR", "Destination memory:": "CMX"}
            transfer |= {"Input tensor shape": shape, "Output tensor shape": shape}
            unit, args = ("DPU", {"Input tensors": shape}) if task % 2 else ("DMA", transfer)
            place = {"ph": "X", "ts": start_us, "dur": spent_us, "pid": task % 2, "tid": 0}
            events.append({"name": _intel_task_name(task), "cat": unit, **place, "args": args})
        files[f"run{run}.json"] = json.dumps({"traceEvents": events, "workpoint": {"freq": 1850, "status": "OK"}})
    return files


def _intel_task_name(task: int) -> str:
    return f"{layer_name(task // 2)}?t_Convolution/{'cluster_0' if task % 2 else 'input-0-CMX'}"


def intel_tasks(layers: int, runs: int) -> Files:
    """The driver's buffer of tasks for each run."""
    return {
        f"run{run}.bin": b"".join(
            intel_files.TASK.pack(
                *(_intel_task_name(task).encode(), b"Convolution", 1 if task % 2 else 3),
                *(1000 * start_us, 1000 * spent_us, 0, 0, _UNUSED_ID, _UNUSED_ID),
            )
            for task, start_us, spent_us in _timeline(layers, run)
        )
        for run in range(runs)
    }


def intel_layers(layers: int, runs: int) -> Files:
    """The driver's buffer of layers for each run."""
    record = struct.Struct("<256s50s2xIQQ16sQQQ")
    return {
        f"run{run}.bin": b"".join(
            record.pack(
                *(layer_name(layer).encode(), b"Convolution", 2, 1000 * start_us, 1000 * spent_us),
                *(b"\xff" * 16, 800 * spent_us, 0, 200 * spent_us),
            )
            for layer, start_us, spent_us in _timeline(layers, run)
        )
        for run in range(runs)
    }


def intel_raw(layers: int, runs: int) -> Files:
    """A real blob, which only the compiler could make larger, with a copy of its raw buffer for each run."""
    buffers = {f"run{run}.bin": intel_files.tiny(5010, "raw.bin").data for run in range(runs)}
    return {"model.blob": intel_files.tiny(5010, "blob").data, **buffers}
