"""What runtimes print, and the tables that they save."""

from benchmarks.large_files import Files, channels, layer_name, time_us
from tests.parsers import benchmark_logs, tenstorrent_tables

_RKNN_TITLES = (
    "ID OpType DataType Target InputShape OutputShape Cycles(DDR/NPU/Total) Time(us) MacUsage(%) WorkLoad(0/1/2) "
    "RW(KB) FullName"
)
_RKNN_WIDTHS = (4, 17, 8, 6, 40, 22, 24, 12, 20, 20, 12, 0)
_RULE = "-" * 200


def rknn(layers: int, runs: int) -> Files:
    """A board's log, with a table for each run."""
    lines = []
    for run in range(runs):
        rows = [_RKNN_TITLES.split(), *(_rknn_row(layer, run, layers) for layer in range(layers))]
        table = [" ".join(map(str.ljust, row, _RKNN_WIDTHS)) for row in rows]
        total_us = sum(time_us(layer, run) for layer in range(layers))
        lines += [_RULE, "Network Layer Information Table", _RULE, table[0], _RULE, *table[1:], _RULE]
        lines.append(f"Total Operator Elapsed Per Frame Time(us): {total_us}")
    return {"board.log": "".join(f"D RKNN: [09:29:40.976] {line}\n" for line in lines)}


def _rknn_row(layer: int, run: int, layers: int) -> list[str]:
    depth, spent_us = channels(layer), time_us(layer, run)
    shape = f"(1,{depth},40,40)"
    if layer == layers - 1:
        described = f"OutputOperator INT8 CPU {shape} \\ 0/0/0 {spent_us} \\ 0.0%/0.0%/0.0% 12 OutputOperator:y"
    else:
        described = (
            f"ConvRelu INT8 NPU {shape},({depth},{depth},1,1),({depth}) {shape} {depth * 90}/{depth * 70}/{depth * 90} "
            f"{spent_us} {1500 / spent_us:.2f}/0.00/0.00 100.0%/0.0%/0.0% {depth * 2} Conv:{layer_name(layer)}"
        )
    return [str(layer + 1), *described.split()]


def verisilicon(layers: int, runs: int) -> Files:
    """The driver's counters, with nothing that says where a run ends."""
    ops = [(channels(at) / 64, at % 7 / 16, 900 * time_us(at, run)) for run in range(runs) for at in range(layers)]
    return {"counters.log": benchmark_logs.records(ops)}


def litert(layers: int, runs: int) -> Files:
    """The output of benchmark_model, which has only means."""
    rows = [("CONV_2D", time_us(layer) / 1000, 1, f"[{layer_name(layer)}]:{layer}") for layer in range(layers)]
    return {"benchmark.log": benchmark_logs.benchmark_log(rows)}


def tenstorrent(layers: int, runs: int) -> Files:
    """The table of ops, with a signpost before each run."""
    lines = [tenstorrent_tables.HEADER]
    for run in range(runs):
        lines.append(tenstorrent_tables.SIGNPOST)
        for layer in range(layers):
            tensors = [tenstorrent_tables.tensor(2 * channels(layer), 2 * channels(layer))] * 3
            lines.append(tenstorrent_tables.op("MatmulDeviceOperation", 1000 * time_us(layer, run), tensors))
    return {"ops_perf_results.csv": "".join(lines)}


def ethos_u_pmu(layers: int, runs: int) -> Files:
    """The log of Arm's evaluation kit, which has only totals."""
    lines = []
    for run in range(runs):
        cycles = 7_000_000 + time_us(run)
        lines += [f"Running inference on image {run}", "Profile for Inference:"]
        lines += ["NPU AXI0_RD_DATA_BEAT_RECEIVED beats: 2400000", "NPU AXI0_WR_DATA_BEAT_WRITTEN beats: 1100000"]
        lines += ["NPU AXI1_RD_DATA_BEAT_RECEIVED beats: 400000", f"NPU ACTIVE cycles: {cycles}"]
        lines += ["NPU IDLE cycles: 400", f"NPU TOTAL cycles: {cycles + 400}"]
    return {"uart.log": "".join(f"INFO - {line}\n" for line in lines)}


def graphcore_summary(layers: int, runs: int) -> Files:
    """Poplar's printed summary, once for each run, with a type of vertex for each layer."""
    shares = ("compute cycles (including idle threads)", "IPU exchange cycles", "host exchange cycles", "sync cycles")
    lines = []
    for run in range(runs):
        lines += ["Execution:", "  Total cycles: 2,000,000 (approx 2,000.0 microseconds)"]
        lines += [f"  Tile average {share}: 400,000.0 (20.0% of total)" for share in shares]
        lines.append("  Cycles by vertex type:")
        lines += [
            f"    demo::Step{layer}<float, unsigned int>   (1472 instances):  {1000 * time_us(layer, run):,}"
            for layer in range(layers)
        ]
    return {"summary.txt": "\n".join(lines) + "\n"}


def intel_text(layers: int, runs: int) -> Files:
    """A text report for each run, in which transfers and DPU tasks take turns."""
    files: Files = {}
    for run in range(runs):
        lines, start_us = [], 0
        for task in range(layers):
            unit, part = ("DPU", "cluster_0") if task % 2 else ("DMA", "input-0-CMX")
            name, spent_us = f"{layer_name(task // 2)}?t_Convolution/{part}", time_us(task, run)
            lines.append(f"Task({unit}): {name:80}\tTime(us): {spent_us:<8.2f}\tStart(us): {start_us:<8.2f}")
            start_us += spent_us
        files[f"run{run}.txt"] = "\n".join([*lines, f"Total time: {start_us:.2f}us, Real: {start_us:.2f}us\n"])
    return files


def openvino_counters(layers: int, runs: int) -> Files:
    """The detailed counters of benchmark_app, with a table for each request."""
    lines = []
    for run in range(runs):
        times_ms = [time_us(layer, run) / 1000 for layer in range(layers)]
        lines.append("layerName;execStatus;layerType;execType;realTime (ms);cpuTime (ms)")
        lines += [
            f"{layer_name(layer)};Status.EXECUTED;Convolution;brgconv_avx512_f32;{time_ms:.3f};{time_ms:.3f}"
            for layer, time_ms in enumerate(times_ms)
        ]
        lines.append(f"Total;;;;{sum(times_ms):.3f};{sum(times_ms):.3f}\n")
    return {"benchmark_detailed_counters_report.csv": "\n".join(lines)}


def qnn_events(layers: int, runs: int) -> Files:
    """The event CSV of ONNX Runtime's provider."""
    lines = ["Msg Timestamp,Message,Time,Unit of Measurement,Timing Source,Event Level,Event Identifier"]
    for run in range(runs):
        cycles = [1000 * time_us(layer, run) for layer in range(layers)]
        lines.append("0,BACKEND,4,COUNT,BACKEND,ROOT,Number of HVX threads used")
        lines.append(f"0,BACKEND,{sum(cycles)},CYCLES,BACKEND,ROOT,Accelerator (execute) time (cycles)")
        lines += [
            f"0,NODE,{count},CYCLES,BACKEND,SUB-EVENT,{layer_name(layer)}_token_{layer}_2:OpId_{layer} (cycles)"
            for layer, count in enumerate(cycles)
        ]
        lines.append(f"0,BACKEND,{sum(cycles) // 3000},US,BACKEND,ROOT,Accelerator (execute) time")
        lines.append(f"0,EXECUTE,{sum(cycles) // 2000},US,BACKEND,ROOT,QNN (execute) time")
    return {"events.csv": "\n".join(lines) + "\n"}
