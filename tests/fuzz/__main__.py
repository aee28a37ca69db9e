"""`python -m tests.fuzz SECONDS FORMAT...` fuzzes for so many seconds of CPU. `python -m tests.fuzz FILE...` replays.

The only outcomes allowed are a sound profile or an NpuprofError. Each other kind is printed once, and its input is
saved. Inputs that reach new code are kept for the next run, in .tools/fuzz or the folder that NPUPROF_FUZZ names.
"""

import json
import os
import random
import re
import resource
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

import atheris

from tests.fuzz.inputs import MAX_BYTES, ROOT, WORK, decoded, folder_of

SLOW_S = 5
MEMORY_BYTES = 6 * 2**30
_UNGUIDED = ("analysis", "capture", "reports", "api", "support")


class TooSlowError(BaseException):
    """No handler in npuprof catches it."""


def stop_slow_input(*_):
    raise TooSlowError


def kind_of(error):
    from tests.fuzz.checking import WrongResultError

    if isinstance(error, WrongResultError):
        return error.args[0]
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(str(ROOT))]
    last = next(frame for frame in reversed(frames) if frame.name != stop_slow_input.__name__)
    return f"{type(error).__name__} in {Path(last.filename).stem} {last.name}"


class Campaign:
    """Runs inputs, and keeps a tally from one run of the fuzzer to the next."""

    def __init__(self, name, seconds):
        self.path, self.seconds, self.start_s = folder_of("tallies") / f"{name}.json", seconds, None
        empty = {"cpu_s": 0, "inputs": 0, "accepted": 0, "last_fault_s": 0, "faults": [], "outlines": []}
        self.tally = json.loads(self.path.read_text()) if self.path.exists() else empty
        self.outlines, self.seen, self.dice = set(self.tally["outlines"]), set(), random.Random()
        self.accepted, self.parents, self.by_outline = set(), [], {}

    def mutate(self, data, max_size, seed):
        """libFuzzer keeps inputs that reach a new refusal too. Changing those mostly meets the same refusal again."""
        from tests.fuzz.mutating import mutate

        if hash(data) in self.accepted:
            self.parents.append(data)
        elif self.parents and self.dice.random() < 0.9:
            data = self.dice.choice(self.parents)
        # Captures that the same lines read may still differ in all that analysis looks at.
        if self.by_outline and self.dice.random() < 0.4:
            data = self.dice.choice(list(self.by_outline.values()))
        return mutate(data, self.dice.choice(self.parents or [data]), max_size, seed)

    def run(self, data):
        from npuprof import NpuprofError
        from tests.fuzz.checking import check_reports, outline
        from tests.fuzz.using import capture_of

        if not data:  # libFuzzer starts with this
            return
        self.start_s = self.start_s or time.process_time()
        given = decoded(data)
        self.tally["inputs"] += 1
        signal.setitimer(signal.ITIMER_PROF, SLOW_S)
        try:
            capture = capture_of(given)
            self.tally["accepted"] += 1
            self.accepted.add(hash(data))
            if capture:
                if (new := outline(capture)) not in self.outlines or self.dice.random() < 0.05:
                    self.outlines.add(new)
                    check_reports(capture, given, self.dice.random())
                self.by_outline[new] = min(self.by_outline.get(new, data), data, key=len)
        except NpuprofError:
            pass
        except (Exception, TooSlowError) as error:
            self.report(f"{given.format} {kind_of(error)}", data)
        signal.setitimer(signal.ITIMER_PROF, 0)
        if self.spent_s > self.seconds:
            self.finish()

    @property
    def spent_s(self):
        return time.process_time() - self.start_s

    def report(self, kind, data):
        if kind not in self.seen:
            self.seen.add(kind)
            path = folder_of("faults") / re.sub(r"\W+", "-", kind)
            path.write_bytes(data)
            print(f"FAULT {path}\n{traceback.format_exc(-3)[-1500:]}", flush=True)
        if kind not in self.tally["faults"]:
            self.tally["faults"].append(kind)
            self.tally["last_fault_s"] = round(self.tally["cpu_s"] + self.spent_s)

    def finish(self):
        """libFuzzer counts wall time, and ends without returning to Python, so the run is ended from here."""
        self.tally["cpu_s"] += round(self.spent_s)
        self.path.write_text(json.dumps(self.tally | {"outlines": sorted(self.outlines)}))
        print(self.path.stem, {key: value for key, value in self.tally.items() if key != "outlines"}, flush=True)
        os._exit(int(bool(self.seen)))


def fuzz(seconds, *names):
    # Only the readers guide it. Analysis sees few of the inputs, so its branches would look new at random.
    paths = [path.relative_to(ROOT) for name in _UNGUIDED for path in (ROOT / "npuprof" / name).rglob("*.py")]
    unguided = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths]
    hook = atheris.instrument_imports(include=["npuprof", "npuprof_tenstorrent"], exclude=unguided)
    hook.__enter__()  # for good, since parsers import most of their modules late
    from tests.fuzz.seeding import keep_cases

    if not all(any(WORK.glob(f"seeds/{name}/*")) for name in names):
        keep_cases()
    if unknown := [name for name in names if not any(WORK.glob(f"seeds/{name}/*"))] or not names:
        sys.exit(f"Name some of: {', '.join(sorted(path.name for path in WORK.glob('seeds/*')))}. Not: {unknown}.")
    signal.signal(signal.SIGPROF, stop_slow_input)
    label = "+".join(names)
    folders = [folder_of("corpus", label), *(folder_of("seeds", name) for name in names)]
    flags = [f"-max_len={MAX_BYTES}", "-len_control=0", "-rss_limit_mb=0", "-entropic_scale_per_exec_time=1"]
    flags += ["-mutate_depth=1", "-cross_over=0", "-reload=0", "-report_slow_units=600"]
    flags += [f"-artifact_prefix={folder_of('faults')}/"]
    campaign = Campaign(label, seconds)
    atheris.Setup([sys.argv[0], *map(str, folders), *flags], campaign.run, custom_mutator=campaign.mutate)
    atheris.Fuzz()


def replay(*paths):
    from npuprof import NpuprofError
    from tests.fuzz.checking import check_reports
    from tests.fuzz.using import capture_of

    signal.signal(signal.SIGPROF, stop_slow_input)
    for path in paths:
        given = decoded(Path(path).read_bytes())
        signal.setitimer(signal.ITIMER_PROF, 2 * SLOW_S)
        try:
            if capture := capture_of(given):
                for luck in (0, 1):  # with all of the checks that are left to chance, and with none
                    check_reports(capture, given, luck)
            print(f"{path}: read")
        except NpuprofError as error:
            print(f"{path}: refused. {error}")
        except (Exception, TooSlowError):
            print(f"{path}: FAULT\n{traceback.format_exc()}")
    signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    warnings.simplefilter("error", RuntimeWarning)  # an overflow is a wrong number
    if sys.argv[1].isdigit():
        fuzz(int(sys.argv[1]), *sys.argv[2:])
    else:
        replay(*sys.argv[1:])
