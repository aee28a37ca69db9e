import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npuprof import NpuprofError
from tests.parsers.gxnpuc_support import SAMPLE, data, parse

CONFIG = (SAMPLE / "config.yaml").read_bytes()
LOG, HEADER = data("apus_padmul.txt"), data("apus_padmul.h")
COMPILES = [
    (LOG, HEADER, CONFIG),
    (data("fornax_cache.txt"), data("fornax_cache.h")),
    (data("grus_timed.txt"), data("grus_timed.h"), data("grus_timed.bin")),
    (data("grus_pytorch.txt"),),
    (data("leo.txt"),),
    (data("aquila.txt"),),
    (data("apus_m.txt"),),
]
compiles = st.integers(0, len(COMPILES) - 1)
places = st.integers(0, 9999)
TRACEBACK = b"""Traceback (most recent call last):
  File "npu_compiler/v150/tf_ops_optimize.py", line 589, in npu_compiler.v150.tf_ops_optimize.split_matmul
ZeroDivisionError: float division
"""


def prefixed(log):
    lines = enumerate(log.splitlines(keepends=True))
    return b"".join(b"2027-03-01T09:%02d:07.%dZ [build] %s" % (n % 60, n, line) for n, line in lines)


SAVED_FORMS = {
    "CRLF and BOM": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "blank rows": lambda text: text.replace(b"\n", b"\n\n"),
    "no trailing spaces": lambda text: re.sub(rb" +\n", b"\n", text),
    "tabs": lambda text: re.sub(rb"  +", b"\t", text),
    "indented, under a title": lambda text: b"$ gxnpuc config.yaml -v -m\n    " + text.replace(b"\n", b"\n    "),
    "after the log of -q": lambda text: b"Run layers: (0-9)/(9) ...\nQuant OK.\n" + text,
    "a prefix on each line": prefixed,
}


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("files", [COMPILES[n] for n in (0, 2, 3, 4)], ids=["apus", "grus", "pytorch", "leo"])
def test_a_log_as_people_save_it_reads_the_same(files, form):
    clean, saved = parse(*files), parse(SAVED_FORMS[form](files[0]), *files[1:])
    for table in ("ops", "traffic", "tensors", "memories"):
        assert saved.table(table).equals(clean.table(table))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ((b"",), "empty"),
        ((b"hello",), "no summary"),
        ((CONFIG,), "needs the log"),
        ((LOG + LOG,), "2 compiles"),
        ((LOG, data("apus_m.txt")), "different compiles"),
        ((data("apus_m.txt"), HEADER), "different compiles"),
        ((LOG, data("grus_timed.h")), "is for GRUS"),
        ((LOG, data("grus_partly_timed.yaml")), "is for GRUS"),
        ((LOG, HEADER[:1500]), "cut short"),
        ((LOG, b"CORENAME: [APUS"), "not valid YAML"),
        ((LOG[LOG.index(b"name: 1 ") :],), "missing"),
        ((re.sub(rb".*pw1/Relu *\n", b"", data("apus_m.txt")),), "lost the rows before dw2/Relu"),
        ((b"Run layers: (14) ...\nQuant OK.\n",), "log of -q"),
        ((b"[ERROR] Softmax is not supported!\n" + TRACEBACK,), "says: Softmax is not supported!"),
        ((b"[ERROR] NPU Compiler does not support:\n  - aten::gelu (nodes: 3)\n",), "aten::gelu"),
        ((TRACEBACK,), "ZeroDivisionError.*COMPRESS: false"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_cannot_be_used_say_why(files, message):
    with pytest.raises(NpuprofError, match=message):
        parse(*files)


@given(compiles, places)
def test_a_log_cut_short_is_refused_or_whole(which, place):
    log, *others = COMPILES[which]
    with suppress(NpuprofError):
        cut = parse(log[: len(log) * place // 10000], *others)
        assert cut.ops.equals(parse(log, *others).ops)


@given(compiles, places)
def test_a_log_that_lost_its_start_never_shows_fewer_ops(which, place):
    log = COMPILES[which][0]
    with suppress(NpuprofError):
        cut, whole = parse(log[len(log) * place // 10000 :]), parse(log)
        assert len(cut.layers) in (0, len(whole.layers))


@settings(max_examples=120)
@given(
    compiles,
    st.integers(0, 2),
    places,
    st.integers(0, 60),
    st.sampled_from([b"", b"0", b"9" * 20, b"f", b"\n", b"\xff"]),
)
def test_damage_gives_a_profile_or_a_clear_error(which, file, place, length, filler):
    files = list(COMPILES[which])
    file %= len(files)
    at = len(files[file]) * place // 10000
    files[file] = files[file][:at] + filler + files[file][at + length :]
    with suppress(NpuprofError):
        assert parse(*files).to_dict()["model"]
