"""Which inference each node's event belongs to, and which of its time is its own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from npuprof.errors import InputError
from npuprof.parsers.onnxruntime.events import Events

NODE_SUFFIX = "_kernel_time"
NONE = -1  # in place of a run or a parent
MAX_NESTING = 100  # of nodes inside nodes; ONNX itself allows about a third of this


@dataclass(frozen=True)
class Timeline:
    """The whole inferences in a profile. Both tables are in order of time."""

    runs: pd.DataFrame  # start_us, duration_us, thread
    # A row for each stretch of a node's own time: run, example, start_us, duration_us. `parent` is the example of the
    # If or Loop that holds it, and `resumes` is true where such a node goes on after a part of its body.
    steps: pd.DataFrame
    unfinished_nodes: int  # events that no inference encloses
    tangled_runs: int  # inferences whose nodes could not be told from another's, and so have none


def read_timeline(events: Events) -> Timeline:
    """Sort the nodes' events into inferences."""
    rows = events.rows_named("model_run")
    rows = rows[np.argsort(events.start_us[rows], kind="stable")]
    runs = pd.DataFrame({name: getattr(events, name)[rows] for name in ("start_us", "duration_us", "thread")})
    rows = events.rows_where([event.cat == "Node" and event.name.endswith(NODE_SUFFIX) for event in events.examples])
    run, tangled = _runs_of(runs, events.start_us[rows], events.thread[rows])
    unfinished = int((run == NONE).sum())
    kept = ~np.append(tangled, True)[run]
    rows, run = rows[kept], run[kept]
    # Of two events that start together the longer holds the other, and the file lists a holder after its body.
    rows, run = rows[::-1], run[::-1]
    order = np.lexsort((-events.duration_us[rows], events.start_us[rows], events.thread[rows]))
    rows, run = rows[order], run[order]
    columns = {name: getattr(events, name)[rows] for name in ("example", "start_us", "duration_us")}
    steps = _own_time(pd.DataFrame(columns | {"run": run}, copy=False), events.thread[rows])
    order = np.lexsort((steps["start_us"], steps["run"]))
    return Timeline(runs, steps.take(order).reset_index(drop=True), unfinished, int(tangled.sum()))


def _runs_of(runs: pd.DataFrame, start_us: np.ndarray, thread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's run, and whether each run is tangled with another."""
    run_start, run_thread = runs["start_us"].to_numpy(), runs["thread"].to_numpy()
    run_end = run_start + runs["duration_us"].to_numpy() + 1  # both figures were rounded down

    def enclosing(candidates: np.ndarray, instants: np.ndarray) -> np.ndarray:
        latest = np.searchsorted(run_start[candidates], instants, "right") - 1
        return np.where((latest >= 0) & (instants <= run_end[candidates[latest]]), candidates[latest], NONE)

    run, tangled = np.full(len(thread), NONE), np.zeros(len(runs), bool)
    if runs.empty:
        return run, tangled
    runs_on = runs.groupby("thread").indices
    for own, nodes in pd.Series(thread).groupby(thread).indices.items():
        if own in runs_on:
            run[nodes] = enclosing(runs_on[own], start_us[nodes])
    elsewhere = ~np.isin(thread, run_thread)
    run[elsewhere] = enclosing(np.arange(len(runs)), start_us[elsewhere])
    # In parallel mode nodes run on threads of their own, so only the time can say whose they are.
    if (run[elsewhere] != NONE).any():
        overlaps_earlier = run_start[1:] < np.maximum.accumulate(run_end)[:-1] - 1
        tangled = np.r_[False, overlaps_earlier] | np.r_[run_start[1:] < run_end[:-1] - 1, False]
    return run, tangled


def _own_time(nodes: pd.DataFrame, thread: np.ndarray) -> pd.DataFrame:
    """If and Loop contain their bodies' events. Each keeps only the gaps between those, so nothing counts twice."""
    start, example = nodes["start_us"].to_numpy(), nodes["example"].to_numpy()
    end = start + nodes["duration_us"].to_numpy()
    parent = _parents(start, end, thread)
    nodes = nodes.assign(parent=np.append(example, NONE)[parent], resumes=False)
    children = np.flatnonzero(parent != NONE)
    if not len(children):
        return nodes
    children = children[np.argsort(parent[children], kind="stable")]
    holders = parent[children]
    is_first, is_last = np.r_[True, holders[1:] != holders[:-1]], np.r_[holders[1:] != holders[:-1], True]
    gap_end = np.where(is_last, end[holders], np.roll(start[children], -1))
    gaps = nodes.take(holders).assign(start_us=end[children], duration_us=gap_end - end[children], resumes=True)
    own_end = end.copy()
    own_end[holders[is_first]] = start[children[is_first]]
    return pd.concat([nodes.assign(duration_us=own_end - start), gaps[gaps["duration_us"] > 0]], ignore_index=True)


def _parents(start: np.ndarray, end: np.ndarray, thread: np.ndarray) -> np.ndarray:
    """The row of the node that directly holds each, for rows in order of thread and time."""
    parent = np.full(len(start), NONE)
    holders = np.flatnonzero((start[1:] < end[:-1]) & (thread[1:] == thread[:-1]))
    # Each pass finds the outermost holders that are left, so there are as many passes as levels of nesting.
    depth = 0
    while len(holders):
        if (depth := depth + 1) > MAX_NESTING:
            raise InputError(f"The profile's nodes lie over {MAX_NESTING} deep inside one another, which is the limit.")
        reach = pd.Series(end[holders]).groupby(thread[holders]).cummax().to_numpy()
        is_outer = np.r_[True, (start[holders[1:]] >= reach[:-1]) | (thread[holders[1:]] != thread[holders[:-1]])]
        outer, holders = holders[is_outer], holders[~is_outer]
        rows = np.arange(outer[0] + 1, len(start))
        nearest = outer[np.searchsorted(outer, rows) - 1]
        inside = (start[rows] < end[nearest]) & (thread[rows] == thread[nearest])
        parent[rows[inside]] = nearest[inside]
    return parent
