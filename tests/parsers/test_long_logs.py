"""A vendor's output is often saved as the end of a whole build's log."""

import pytest

import npuprof
from tests.support import ROOT

BUILD_LOG = b"".join(b"[%d/5000] Building C object CMakeFiles/app.dir/%d.c.obj\n" % (n, n) for n in range(5000))


def test_a_table_is_found_after_a_long_log(tmp_path):
    alone, log = ROOT / "tests/parsers/data/vela/vela_console.txt", tmp_path / "build.log"
    log.write_bytes(BUILD_LOG + alone.read_bytes())

    assert npuprof.load(log).layers.equals(npuprof.load(alone).layers)


def test_a_long_log_with_no_table_is_refused(tmp_path):
    (tmp_path / "build.log").write_bytes(BUILD_LOG)

    with pytest.raises(npuprof.NpuprofError, match="not in a format that npuprof recognises"):
        npuprof.load(tmp_path / "build.log")
