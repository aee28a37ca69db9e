"""What must hold of any capture that a reader accepts: every report can be made, and has only possible numbers."""

import io
import re
import tempfile
import zlib
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from npuprof import Profile, load
from npuprof.capture.schema import TABLES
from npuprof.reports.html import render_html
from npuprof.reports.perfetto import write_trace

_IMPOSSIBLE = re.compile(r"(?<![\w/.'\"-])(?:nan|inf|<NA>|-\d[\d,.]* ?(?:[nµm]?s|cycles|[kKMG]i?B)\b)(?![\w/'\"])")
_MAY_BE_NEGATIVE = ("settings", "tools")


class WrongResultError(Exception):
    """Its first argument names the kind of fault."""


def outline(capture):
    """Equal for captures that analysis treats much alike, so that it need see only one of them."""
    parts = [capture.source, bool(capture.incomplete), bool(capture.target.clock_hz)]
    for table in map(capture.table, TABLES):
        parts.append(min(len(table), 2))
        for column in table._iter_column_arrays() if len(table) else ():
            if isinstance(column, pd.arrays.IntegerArray | pd.arrays.FloatingArray):
                known = column._data[~column._mask]
                parts.append(len(known) and (len(known) < len(table), bool(known.any()), bool(known.max() > 2**44)))
    figures = [*asdict(capture.target).values(), *capture.startup_ns.values()]
    parts += [bool(1e-3 < figure < 1e15) for figure in figures if isinstance(figure, int | float)]
    return zlib.crc32(repr(parts).encode())


def check_reports(capture, given, luck):
    """The lower `luck` is, from 0 to 1, the more of the slow checks are made."""
    profile = Profile(capture)
    if luck < 0.3:
        profile = profile.with_target(clock="1GHz", bandwidth="8GB/s")
    report = profile.to_dict()
    _check_numbers(report | {"latency": asdict(profile.latency)}, "report")
    sentences = " ".join([repr(profile), *profile.notes, *profile.alerts, *_texts(report["findings"])])
    for word in _IMPOSSIBLE.findall(sentences):
        if not any(word.split()[0].encode() in content for _, content in given.files):  # it may be a layer's name
            at = sentences.index(word)
            raise WrongResultError(f"{re.sub(r'[0-9,.]+', '1', word)} in words", sentences[max(at - 150, 0) : at + 80])
    if luck < 0.25:
        render_html(profile.analysis).encode()
    if luck < 0.15:
        with tempfile.TemporaryDirectory() as folder:
            load(Profile(replace(capture, raw={})).save(Path(folder, "profile")))
            profile.export(Path(folder, "ops.csv"))
    write_trace(profile.analysis, io.BytesIO())  # last, since it refuses a profile that has no times


def _texts(value):
    if isinstance(value, dict | list):
        return [text for part in (value.values() if isinstance(value, dict) else value) for text in _texts(part)]
    return [value] if isinstance(value, str) else []


def _check_numbers(value, key):
    if isinstance(value, dict):
        for name, part in value.items():
            if name not in _MAY_BE_NEGATIVE:
                _check_numbers(part, name)
    elif isinstance(value, list | tuple):
        for part in value:
            _check_numbers(part, key)
    elif isinstance(value, int | float) and not 0 <= value < np.inf:
        raise WrongResultError(f"{key} is impossible", value)
