"""The runs behind a table of ops: which are warm-up, which failed, and how long each took."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture, run_blocks, schema
from npuprof.capture.provenance import Source
from npuprof.capture.schema import RUN_COLUMNS
from npuprof.errors import InputError
from npuprof.parsers.kit.runs import check_one_model
from npuprof.parsers.records.clocks import with_starts_in_run
from npuprof.parsers.records.columns import letters
from npuprof.support.text import shorten
from npuprof.support.units import plural

# Unlike `status`, these headings say what a 0 under them means.
_SUCCESS_HEADINGS = ("success", "ok", "passed")
_FAILURE_HEADINGS = ("failed", "error", "errorcode", "errno", "exitcode", "returncode")
_STATUS_HEADINGS = ("status", "result", "outcome", *_SUCCESS_HEADINGS)
_NO_FAILURE = ("", "0", "0.0", "false", "no", "none", "ok", "-")
_ROWS_OF_A_CLOCK = 10
_GOOD = (
    "ok",
    "okay",
    "success",
    "successful",
    "succeeded",
    "pass",
    "passed",
    "good",
    "valid",
    "true",
    "yes",
    "done",
    "complete",
    "completed",
    "finished",
)
_BAD = r"fail|error|timeout|timed.out|crash|abort|cancel"


def ops_with_runs(capture: Capture) -> pd.DataFrame:
    """The ops, with whatever `runs` says beyond the defaults repeated on each, so that one table holds both."""
    runs, ops = capture.runs, capture.ops
    said = {name: schema.has_data(runs[name]) for name in RUN_COLUMNS.values()}
    # An extra column of the same name must not be taken for the run's on reading.
    said["warmup"] = bool(runs["warmup"].any()) or "warmup" in ops
    said["status"] = bool((runs["status"] != "ok").any()) or any(
        letters(name) in (*_STATUS_HEADINGS, *_FAILURE_HEADINGS) for name in ops
    )
    lengths, ids = run_blocks(ops)
    rows = np.repeat(pd.Index(runs["run_id"].to_numpy(np.int64)).get_indexer(ids), lengths)
    runs = runs.astype({"status": schema.LABEL})
    return ops.assign(**{column: runs[name].array.take(rows) for column, name in RUN_COLUMNS.items() if said[name]})


def joined(tables: Sequence[pd.DataFrame], file_names: Sequence[str]) -> pd.DataFrame:
    """Several files are further runs of one model."""
    if len(tables) == 1:
        return tables[0]
    check_one_model(file_names, [(set(table.columns), set(table["name"].unique())) for table in tables])
    if "run_id" not in tables[0]:
        return pd.concat([table.assign(run_id=run) for run, table in enumerate(tables)], ignore_index=True)
    ids = pd.concat([table["run_id"].drop_duplicates() for table in tables])
    if not ids.is_unique:
        raise InputError(
            f"Run {ids[ids.duplicated()].iloc[0]} is in more than one of these files. "
            "Give each run its own run_id, or compare the files with `npuprof diff`."
        )
    return pd.concat(tables, ignore_index=True)


def capture_of(ops: pd.DataFrame, notes: tuple[str, ...], *, model: str, source: str) -> Capture:
    """The capture of typed ops, with its runs made from the columns that describe a whole run."""
    ops, clock_notes = with_starts_in_run(_with_run_status(_with_flagged_failures(ops)))
    notes = (*notes, *clock_notes)
    run_columns = [column for column in RUN_COLUMNS if column in ops]
    provenance: dict[str, Source] = {"ops": "unstated", "runs": "unstated"}
    capture = make_capture(
        model=model, source=source, ops=ops.drop(columns=run_columns), notes=notes, provenance=provenance
    )
    figures = _run_figures(ops[run_columns], capture.ops["run_id"])
    runs = schema.conform("runs", capture.runs.assign(**figures))
    capture = replace(capture, runs=runs.fillna({"warmup": False, "status": "ok"}))
    alerts = (*_repeats(ops, capture), *_unread_status(capture), *_rising_times(capture))
    return replace(capture, incomplete=_untimed_ops(capture), alerts=alerts)


def _status_columns(ops: pd.DataFrame) -> list[str]:
    return [name for name in ops if letters(name) in _STATUS_HEADINGS]


def _with_flagged_failures(ops: pd.DataFrame) -> pd.DataFrame:
    """A column such as `exit_code` or `success` gives the runs' status, if it tells some runs from the others."""
    flags = [name for name in ops if letters(name) in (*_SUCCESS_HEADINGS, *_FAILURE_HEADINGS)]
    for name in flags if "run_id" in ops and "run_status" not in ops else ():
        if letters(name) == "error" and pd.api.types.is_float_dtype(ops[name]):  # the size of a numerical error
            continue
        text = ops[name].astype(schema.TEXT).fillna("")
        is_zero = _plain_words(text).isin(_NO_FAILURE)
        failed = text.isin(("0", "0.0")) if letters(name) in _SUCCESS_HEADINGS else ~is_zero
        if failed.groupby(ops["run_id"]).any().nunique() > 1:
            return ops.assign(run_status=(f"{name} is " + text).where(failed, "ok"))
    return ops


def _rising_times(capture: Capture) -> tuple[str, ...]:
    """A column called `time_us` may hold a clock's readings, which only its numbers can show."""
    durations = capture.ops["duration_ns"]
    if len(durations) < _ROWS_OF_A_CLOCK or not (durations.is_monotonic_increasing and durations.is_unique):
        return ()
    return (
        "Every row's time is longer than the one before. If these are a clock's readings, the latency is wrong: "
        "give each op's own duration.",
    )


def _with_run_status(ops: pd.DataFrame) -> pd.DataFrame:
    """A column such as `status` is the run's if it speaks of success or failure."""
    for name in () if "run_status" in ops else _status_columns(ops):
        pairs = ops[["run_id", name] if "run_id" in ops else [name]].drop_duplicates()
        words = _plain_words(pairs[name])
        is_good = (words.isin(_GOOD) | words.isna()).groupby(pairs.get("run_id", np.zeros(len(pairs))))
        # Words that differ within every run, such as "done" and "skipped", describe the ops.
        speaks_of_runs = words.isin(_GOOD).any() and is_good.all().any()
        if speaks_of_runs or (words == "ok").any() or words.str.contains(_BAD).any():
            return ops.rename(columns={name: "run_status"})
    return ops


def _unread_status(capture: Capture) -> tuple[str, ...]:
    """A status in codes cannot be read, since 0 means success to some programs and failure to others."""
    for name in _status_columns(capture.ops) if (capture.runs["status"] == "ok").all() else ():
        by_run = capture.ops[name].astype(schema.TEXT).groupby(capture.ops["run_id"])
        if by_run.nunique().max() == 1 and by_run.first().nunique() > 1:
            return (
                f"The column {name!r} differs between runs, and every run is counted. "
                "If it marks failures, write `ok` in it for the good runs.",
            )
    return ()


def _repeats(given: pd.DataFrame, capture: Capture) -> tuple[str, ...]:
    """With no run ids, a list of ops that repeats from start to end may be a loop, or may be several runs."""
    names = capture.ops["layer"].array.codes
    if "run_id" in given or names.min() == names.max():
        return ()
    period = int(np.argmax(names[1:] == names[0])) + 1
    if len(names) % period or not np.array_equal(names[period:], names[:-period]):
        return ()
    return (
        f"The same {period:,} ops come {len(names) // period:,} times over, and are added up as one run. "
        "If those are separate runs, number them in a column `run_id`.",
    )


def _untimed_ops(capture: Capture) -> tuple[str, ...]:
    """Where the latency is the ops' sum, an empty cell must not pass for no time. Analysis speaks for fallbacks."""
    runs, ops = capture.runs, capture.ops
    column = next((name for name in ("duration_ns", "cycles") if schema.has_data(ops[name])), None)
    if column is None or schema.has_data(runs[column]) or not ops[column].hasnans:
        return ()
    counted = runs["run_id"][(runs["status"] == "ok") & ~runs["warmup"]]
    untimed = ops[ops[column].isna()]
    names = untimed["name"][untimed["run_id"].isin(counted) & untimed["kind"].isin(["compute", "transfer"])]
    if names.empty:
        return ()
    return (
        f"The latency leaves out {plural(len(names), 'row')} with no {column}, such as {shorten(names.iloc[0], 60)}.",
    )


def with_cut_run_failed(capture: Capture, open_column: str | None) -> Capture:
    """A text file has no end mark, so only the runs before it can show that the last was cut short."""
    if not (_last_run_stops_early(capture.ops) or _last_cell_lacks_digits(capture.ops, open_column)):
        return capture
    runs = capture.runs
    is_cut = (runs["run_id"] == capture.ops["run_id"].iloc[-1]) & (runs["status"] == "ok")
    return replace(capture, runs=runs.assign(status=runs["status"].mask(is_cut, "the file ends partway through it")))


def _statuses(column: pd.Series) -> pd.Series:
    text = column.astype(schema.TEXT)
    return text.mask(_plain_words(text).isin([*_GOOD, ""]), "ok")


def _plain_words(column: pd.Series) -> pd.Series:
    """In lower case and without end marks. Full-width letters, as East Asian keyboards type them, become plain."""
    codes, distinct = pd.factorize(column.astype(schema.TEXT))
    words = distinct.str.normalize("NFKC").str.strip(" .!").str.lower()
    return pd.Series(words.array.take(codes, allow_fill=True), column.index)


def _run_figures(columns: pd.DataFrame, run_ids: pd.Series) -> dict[str, pd.api.extensions.ExtensionArray]:
    """By column of `runs`, in the order that the runs first appear."""
    figures = {}
    run, ids = pd.factorize(run_ids.to_numpy(np.int64)) if len(columns.columns) else (np.empty(0), np.empty(0))
    for column, cells in columns.items():
        codes, _ = pd.factorize(cells)
        changes = np.r_[True, (codes[1:] != codes[:-1]) | (run[1:] != run[:-1])]
        values = pd.Series(cells.array[changes])
        if column == "run_status":  # one failed op fails its run
            values = _statuses(values).replace("ok", pd.NA)
        by_run = values.groupby(run[changes])
        if column != "run_status" and (differs := by_run.nunique() > 1).any():
            raise InputError(
                f"{column} changes within run {ids[differs.argmax()]}, but describes a whole run. "
                "Give each inference its own run_id."
            )
        figures[RUN_COLUMNS[column]] = by_run.first().array
    return figures


def _last_run_stops_early(ops: pd.DataFrame) -> bool:
    """True if all other runs have equally many ops, and the last has only the first few of the one before it."""
    lengths, ids = run_blocks(ops)
    if len(ids) < 2 or len(np.unique(ids)) < len(ids) or lengths[-1] >= lengths[0] or np.ptp(lengths[:-1]):
        return False
    names, last = ops["name"].array.codes, len(ops) - lengths[-1]
    return np.array_equal(names[last:], names[last - lengths[-2] :][: lengths[-1]])


def _last_cell_lacks_digits(ops: pd.DataFrame, column: str | None) -> bool:
    """A lost digit makes a number a tenth of what it was in the same op's other runs."""
    if column not in ("cycles", "duration_ns", "critical_cycles"):
        return False
    last = ops.iloc[-1]
    others = ops.loc[(ops["name"] == last["name"]) & (ops["run_id"] != last["run_id"]), column].dropna()
    return not others.empty and (pd.isna(last[column]) or last[column] < others.min() / 5)
