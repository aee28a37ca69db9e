"""Whatever is done to a file, the outcome is a table or an NpuprofError."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npuprof import NpuprofError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.intel.elf import read_sections
from tests.parsers.intel_files import CHIPS, CNN, LAYER, TASK, fixture, load, patched, tiny

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
chips, places = st.sampled_from(CHIPS), st.integers(0, 2**20)
junk = st.binary(min_size=1, max_size=8) | st.sampled_from([b"\xff" * 8, bytes(8), b"\xff\xff\xff\x7f"])
few = settings(max_examples=25)


def damaged(file, place, data, first=0, length=None):
    return patched(file, first + place % ((length or len(file.data)) - len(data)), data)


def cut(file, place, end=None):
    return SourceFile(file.name, file.data[: place % (end or len(file.data))])


def report_or_refuse(*files, format=None):
    with suppress(NpuprofError):
        profile = load(*files, format=format)
        profile.to_dict()
        assert profile.layers["share"].sum() <= 1 + 1e-9


@few
@given(chips, places, junk)
def test_a_damaged_raw_buffer(chip, place, data):
    report_or_refuse(tiny(chip, "blob"), damaged(tiny(chip, "raw.bin"), place, data))


@given(chips, places, junk, st.sampled_from(["metadata", "header"]))
def test_a_damaged_blob(chip, place, data, part):
    blob = tiny(chip, "blob")
    _, *profiling = next(section for section in read_sections(blob.data) if section.name == ".profiling")
    report_or_refuse(
        damaged(blob, place, data, *(profiling if part == "metadata" else (0, 512))), tiny(chip, "raw.bin")
    )


@few
@given(chips, st.sampled_from(["tasks", "layers"]), places, junk)
def test_a_damaged_driver_buffer(chip, kind, place, data):
    file = tiny(chip, f"{kind}.bin")
    report_or_refuse(damaged(file, place, data), format=f"intel-{kind}")
    report_or_refuse(damaged(file, place, data, 300, 44), format=f"intel-{kind}")


@few
@given(places, st.text('0123456789-ex[]", ?/', min_size=1, max_size=4))
def test_a_damaged_trace(place, text):
    report_or_refuse(damaged(tiny("5010", "trace.json"), place, text.encode()))


@few
@given(chips, places)
def test_no_file_that_is_cut_short_passes(chip, place):
    blob, raw, schedule = tiny(chip, "blob"), tiny(chip, "raw.bin"), fixture(CNN.name)
    _, first, length = next(section for section in read_sections(blob.data) if section.name == ".profiling")
    cases = [([blob, cut(raw, place)], None), ([cut(blob, place, first + length), raw], None)]
    cases.append(([cut(schedule, place, schedule.data.rindex(b"}"))], None))
    for kind, record in (("tasks", TASK), ("layers", LAYER)):
        if len((short := cut(tiny(chip, f"{kind}.bin"), place)).data) % record.size:
            cases.append(([short], f"intel-{kind}"))
    for files, format in cases:
        with pytest.raises(NpuprofError):
            load(*files, format=format)


@pytest.mark.parametrize("format", ["intel-trace", "intel-text", "intel-raw", "intel-tasks", "intel-layers"])
@pytest.mark.parametrize(
    "data", [b"", b"{}", b'{"traceEvents": []}', bytes(15824), b"\xff" * 15824, b"[" * 10**5], ids=len
)
def test_a_file_of_another_kind_is_refused(format, data):
    with pytest.raises(NpuprofError):
        load(SourceFile("other", data), format=format)
