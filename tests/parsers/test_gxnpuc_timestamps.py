import re

import numpy as np
import pytest

import npuprof
from npuprof import NpuprofError
from tests.parsers.gxnpuc_support import data, parse

LOG, HEADER, BUFFER = (data(f"grus_timed.{suffix}") for suffix in ("txt", "h", "bin"))
MARKS_PER_RUN = 22  # nine ops, two of which are timed twice
RECORDS = np.frombuffer(BUFFER, "<u4").reshape(-1, 2)[: 3 * MARKS_PER_RUN]


def retimed(times):
    return np.column_stack([RECORDS[:, 0], times]).astype("<u4").tobytes()


def first_run(profile, column):
    ops = profile.ops[profile.ops["run_id"] == 0]
    return dict(zip(ops["name"], ops[column], strict=True))


@pytest.mark.parametrize(
    "beside",
    [
        (LOG,),
        (LOG, HEADER),
        (re.sub(rb"(?s)-+OPS-.*total flops", b"", LOG),),
        (re.sub(rb"(?s)-+OPS-.*(?=Memory al)", b"", LOG),),
    ],
    ids=["-v -m", "with the header", "-m", "no flags"],
)
def test_each_op_is_timed_once_by_its_outer_marks(beside):
    profile = parse(BUFFER, *beside)
    durations = first_run(profile, "duration_ns")
    assert len(profile.ops) == 3 * 9
    assert durations["fc1/MatMul"] == (0xD351C - 0xD3448) * 1000
    assert durations["Result"] == 1000
    assert profile.runs["duration_ns"][0] == (0xD35EA - 0xD3448) * 1000
    assert profile.runs["start_ns"][1] == (0xD366F - 0xD3448) * 1000
    assert profile.provenance["ops.duration_ns"] == "estimated"
    assert not profile.latency.incomplete


@pytest.mark.parametrize(
    ("wrap", "settings", "column", "tick"),
    [
        (10**6, {}, "duration_ns", 1000),
        (2**32, {"time_unit": "cycles"}, "cycles", 1),
        (2**24, {"time_unit": "125ns", "time_wrap": "2^24"}, "duration_ns", 125),
        (2**16, {"time_unit": "us", "time_wrap": "0x10000"}, "duration_ns", 1000),
    ],
)
def test_times_run_on_across_the_wrap(wrap, settings, column, tick):
    profile = parse(LOG, retimed((wrap - 45 + 10 * np.arange(len(RECORDS))) % wrap), **settings)
    assert list(profile.runs[column]) == [210 * tick] * 3
    assert first_run(profile, column)["fc1/BiasAdd"] == 10 * tick
    assert profile.provenance[f"ops.{column}"] == ("measured" if settings else "estimated")


def test_cycles_become_time_with_a_clock():
    profile = parse(LOG, retimed(8 * np.arange(len(RECORDS))), time_unit="cycles").with_target(clock="8MHz")
    assert profile.latency.duration_ns == 21_000


@pytest.mark.parametrize(
    ("first", "settings", "message"),
    [
        (5_000_000, {}, "time_unit"),
        (2**24 - 45, {"time_unit": "cycles"}, "time_wrap"),
        (5_000_000, {"time_unit": "us", "time_wrap": 1000}, "cannot be right"),
        (0, {"time_unit": "125"}, "no unit"),
        (0, {"time_wrap": "soon"}, "not a count"),
    ],
)
def test_a_unit_or_wrap_that_is_not_known_is_asked_for(first, settings, message):
    with pytest.raises(NpuprofError, match=message):
        parse(LOG, retimed((first + 10 * np.arange(len(RECORDS))) % 2**24), **settings)


def test_a_run_that_filled_the_buffer_is_not_a_faster_run():
    profile = parse(LOG, BUFFER[: 8 * (2 * MARKS_PER_RUN + 5)])
    assert list(profile.runs["status"] == "ok") == [True, True, False]
    assert profile.latency.runs == 2


def test_unused_space_need_not_be_zero():
    assert parse(LOG, RECORDS.tobytes() + b"\xa5" * 64).latency.runs == 3


def test_several_buffers_are_more_runs():
    assert parse(LOG, BUFFER, BUFFER).latency.runs == 6


@pytest.mark.parametrize("beside", ["h", "yaml"])
def test_a_few_timed_ops_leave_the_rest_unknown(beside):
    profile = parse(*(data(f"grus_partly_timed.{suffix}") for suffix in ("txt", "bin", beside)))
    timed = profile.ops.dropna(subset="duration_ns")
    assert set(timed["name"]) == {"fc2/MatMul", "fc3/MatMul"}
    assert first_run(profile, "duration_ns")["fc2/MatMul"] == (0xD5285 - 0xD51EA) * 1000
    assert "Only 2 of 9 ops" in profile.latency.incomplete[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ((BUFFER,), "needs the log"),
        ((LOG, BUFFER[:80]), "whole run"),
        ((LOG, HEADER, BUFFER[:80]), "before its first run"),
        ((LOG, BUFFER[:200] + BUFFER[208:]), "record 26"),
        ((LOG, data("grus_partly_timed.bin")), "another compile"),
        ((data("grus_pytorch.txt"), BUFFER), "another compile"),
        ((data("grus_partly_timed.txt"), data("grus_partly_timed.bin")), "header"),
        ((data("apus_m.txt"), BUFFER), "APUS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_buffer_that_does_not_fit_is_refused(files, message):
    with pytest.raises(NpuprofError, match=message):
        parse(*files)


def test_corpus_the_simulators_clock_wraps_each_second(corpus):
    folder = corpus / "generated" / "gx" / "grus_tf_dscnn_optime"
    profile = npuprof.load(folder / "sim_long_time_buffer.bin", folder / "vm.stdout")
    assert list(profile.runs["status"]) == ["ok"] * 29
    assert profile.runs["start_ns"].is_monotonic_increasing
    # The test program's own clock, from the first submission to the last callback.
    clock_us = [int(time) for time in re.findall(r"t_us=(\d+)", (folder / "sim_long_run.log").read_text())]
    span_ns = (profile.runs["start_ns"] + profile.runs["duration_ns"]).max()
    assert span_ns / 1000 == pytest.approx(max(clock_us) - min(clock_us), rel=0.01)
