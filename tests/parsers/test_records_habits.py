"""Tables as scripts and spreadsheets really write them. In each, conv takes 100 and fc takes 200."""

from pathlib import Path

import pandas as pd
import pytest

import npuprof
from tests.parsers.test_records import read


def table(rows):
    return read(rows.replace(" / ", "\n") + "\n")


@pytest.mark.parametrize(
    "rows",
    [
        "run_id,name,cycles / 0,conv,100 / 0,fc,200 / 0,Total,300 / 1,conv,100 / 1,fc,200 / 1,Total,300",
        "name,cycles / Total,300 / conv,100 / fc,200",
        "name,type,cycles / conv,Conv,100 / fc,Gemm,200 / Total,-,300",
        "name,type,cycles / conv,Conv,100 / fc,Gemm,200 / TOTAL:,Model,300",
        "name,cycles,macs / conv,100,5 / fc,200,5 / Total (all layers),300,",
        "name,cycles / conv,100 / fc,200 / Sum,300",
        "name,cycles / a,40 / b,60 / Subtotal,100 / c,50 / d,150 / head total,200 / Grand total,300",
        "run,name,cycles / 0,conv,100 / 0,fc,200 / 1,conv,100 / 1,fc,200 / ,Total,600",
        "name,cycles / conv,300 / Total,300",
    ],
)
def test_totals_are_not_ops(rows):
    profile = table(rows)

    assert profile.latency.cycles == 300
    assert not profile.layers["layer"].str.contains("total|sum", case=False).any()
    assert "of totals" in " ".join(profile.notes)


def test_a_total_that_includes_overhead_is_the_latency():
    profile = table("name,cycles / conv,100 / fc,200 / Total,340")

    assert (profile.latency.cycles, profile.ops["cycles"].sum()) == (340, 300)


def test_a_total_covers_an_op_whose_cell_is_blank():
    rows = "0,conv, / 0,fc,200 / 0,Total,300 / 1,conv,100 / 1,fc,200 / 1,Total,300"

    assert table(f"run,name,cycles / {rows}").latency.cycles == 300


@pytest.mark.parametrize("row", ["Sum,Sum,300", "loss/total,,7", "total_loss,Add,300", "Total,,7"])
def test_an_op_that_only_sounds_like_a_total_stays(row):
    assert len(table(f"name,type,cycles / conv,Conv,100 / fc,Gemm,200 / {row}").ops) == 3


@pytest.mark.parametrize(("heading", "ids"), [("run", "012"), ("Iteration", "567"), ("Run #", "123"), ("trial", "abc")])
def test_runs_by_another_name(heading, ids):
    profile = table(f"{heading},name,cycles / " + " / ".join(f"{run},conv,100 / {run},fc,200" for run in ids))

    assert (profile.latency.cycles, profile.latency.runs) == (300, 3)


def test_a_loop_counter_beside_the_run_is_an_extra():
    profile = table("iteration,run,name,cycles / 0,0,conv,100 / 1,0,conv,200")

    assert (profile.latency.cycles, profile.ops["iteration"].tolist()) == (300, [0, 1])


def test_ops_that_repeat_with_no_run_ids_raise_an_alert():
    assert "2 times over" in table("name,cycles / conv,100 / fc,200 / conv,100 / fc,200").captured.alerts[0]
    assert not table("name,cycles / conv,100 / fc,200 / conv,100").captured.alerts


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("status", "success", "timeout"),
        ("run_status", "Success", "x"),
        ("Result", "PASS", "FAIL"),
        ("ok", "true", "false"),
    ],
)
def test_failed_runs_are_left_out(heading, good, bad):
    profile = table(
        f"run_id,name,cycles,{heading} / 0,conv,100,{good} / 0,fc,200,{good} / 1,conv,1,{bad} / 2,fc,2,{bad}"
    )

    assert (profile.latency.cycles, (profile.runs["status"] != "ok").sum()) == (300, 2)


def test_a_status_that_is_not_the_runs_is_an_extra():
    assert table("name,cycles,status / conv,300,done / fc,0,skipped").latency.cycles == 300
    assert "'status' differs" in table("run_id,name,cycles,status / 0,a,300,0 / 1,a,1,-110").captured.alerts[0]


@pytest.mark.parametrize("origins", [(1_000_000, 2_000_000), (0, 5000), (0, 150), (1_700_000_000 * 10**9,)])
def test_starts_on_a_running_clock(origins):
    rows = " / ".join(f"{run},conv,{at},100,npu / {run},fc,{at + 100},200,npu" for run, at in enumerate(origins))
    profile = table(f"run_id,name,start_ns,duration_ns,engine / {rows}")

    assert profile.latency.duration_ns == 300
    assert profile.runs["start_ns"].tolist() == [at - origins[0] for at in origins]


def test_a_wait_before_the_first_op_is_kept():
    assert table("name,start_ns,duration_ns / conv,20,100 / fc,120,200").ops["start_ns"].tolist() == [20, 120]
    assert table("name,start_ns,duration_ns,run_duration_ns / conv,900,100,1000").ops["start_ns"].tolist() == [900]


@pytest.mark.parametrize(
    "rows",
    [
        "name,duration_us / conv,100 / fc,200",
        "name,Latency (µs) / conv,99.875 / fc,200.125",
        "name;Duration [ms] / conv;0,1 / fc;0,2",
        "name,duration_s / conv,1e-4 / fc,0.0002",
        "name,start_ms,duration_us / conv,1700000.1,100 / fc,1700000.2,200",
        "name,duration_ns,duration_us / conv,100000,1 / fc,200000,2",
    ],
)
def test_the_unit_in_a_heading_is_read(rows):
    assert table(rows).latency.duration_ns == 300_000


def test_units_in_a_frame():
    ops = npuprof.from_frame(pd.DataFrame({"name": ["a"], "latency_ms": [1.5], "mem_read_KiB": [2]})).ops

    assert ops.loc[0, ["duration_ns", "mem_read_bytes"]].tolist() == [1_500_000, 2048]


def test_a_users_column_that_is_named_like_a_new_one_loses_nothing():
    ours = table("name,cycles,precision,module,phase / conv,100,FP16,stem,a / fc,200,INT8,head,b").ops
    theirs = table("name,cycles,precision,op_class / conv,100,0.93,heavy").ops

    assert ours[["precision", "module", "phase"]].to_numpy().tolist() == [
        ["float16", "stem", "a"],
        ["int8", "head", "b"],
    ]
    assert theirs.loc[0, ["precision_extra", "op_class_extra"]].tolist() == [0.93, "heavy"]
    assert theirs["precision"].isna().all()


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_run_that_powershell_saved_is_read_with_the_others(encoding):
    Path("runs").mkdir()
    Path("runs/1.csv").write_text("name,cycles\n卷积,100\n", encoding="utf-8")
    Path("runs/2.csv").write_bytes("\ufeffname,cycles\r\n卷积,300\r\n".encode(encoding))

    assert npuprof.load("runs").ops["cycles"].tolist() == [100, 300]


@pytest.mark.parametrize("heading", ["time_us", "Time (µs)", "exec_time_us", "Avg time [usec]"])
def test_a_time_with_a_unit_is_the_duration(heading):
    assert table(f"name,{heading} / conv,100 / fc,200").latency.duration_ns == 300_000


def test_a_duration_is_preferred_to_a_time():
    assert table("name,time_us,duration_us / conv,5000,100 / fc,5100,200").latency.duration_ns == 300_000


def test_times_that_only_rise_may_be_a_clock():
    profile = table("name,time_us / " + " / ".join(f"op{step},{100 * step}" for step in range(1, 13)))

    assert "a clock's readings" in profile.alerts[0]


def test_frames_are_runs():
    assert table("frame,name,cycles / 1,conv,100 / 1,fc,200 / 2,conv,100 / 2,fc,200").latency.cycles == 300


@pytest.mark.parametrize("name", ["All layers", "end_to_end", "Summary", "合计"])
def test_other_names_for_a_total(name):
    assert table(f"name,cycles / conv,100 / fc,200 / {name},300").latency.cycles == 300
    assert table(f"name,cycles / conv,100 / fc,200 / {name},50").latency.cycles == 350


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [("error", "", "timeout"), ("exit_code", 0, 1), ("failed", False, True), ("success", 1, 0)],
)
def test_a_heading_that_says_which_runs_failed(heading, good, bad):
    profile = table(f"run,name,cycles,{heading} / 0,conv,300,{good} / 1,conv,3,{bad} / 2,conv,3,{bad}")

    assert profile.latency.cycles == 300
    assert "2 failed runs" in profile.alerts[0]


def test_a_numerical_error_is_no_failure():
    assert not table("run,name,cycles,error / 0,conv,300,0.0 / 1,conv,300,0.25").alerts


@pytest.mark.parametrize(
    ("rows", "column"),
    [
        ("name,start_ns,end_ns / conv,0,100 / fc,100,300", "duration_ns"),
        ("name;Start time (us);End time (us) / conv;5000,0;5000,1 / fc;5000,1;5000,3", "duration_ns"),
        ("name,start_cycles,stop_cycles / conv,0,100 / fc,100,300", "cycles"),
    ],
)
def test_an_end_and_a_start_give_an_ops_length(rows, column):
    profile = table(rows)

    assert (profile.ops[column].tolist(), getattr(profile.latency, column)) == ([100, 200], 300)


def test_an_op_that_ends_before_it_starts_is_refused():
    with pytest.raises(npuprof.NpuprofError, match=r"record 2 \(fc\): it ends before it starts"):
        table("name,start_ns,end_ns / conv,0,100 / fc,300,200")


def test_a_status_in_full_width_letters_is_read():
    ok = "\N{FULLWIDTH LATIN CAPITAL LETTER O}\N{FULLWIDTH LATIN CAPITAL LETTER K}"
    profile = table(f"run_id,name,cycles,status / 0,conv,100,{ok} / 1,conv,100,ok / 2,conv,9,failed")

    assert profile.runs["status"].tolist() == ["ok", "ok", "failed"]
