"""`python -m tests.fuzz.cutting CUTS FORMAT...` looks for files that pass as a faster model once they are cut short.

Each file of each seed is cut at CUTS places. A cut that lowers the latency must be refused or flagged, unless it only
leaves out whole runs. A table with no total and no end mark cannot show a cut between rows, so read the list with that
in mind.
"""

import random
import sys

from npuprof import NpuprofError, Profile
from tests.fuzz.inputs import decoded, folder_of
from tests.fuzz.using import capture_of

_MOST_SEEDS = 12


def outcome(given):
    """The latency, the fastest of the runs that it stands for, and the warnings. None if there is no latency."""
    try:
        if (capture := capture_of(given)) is None:
            return None
        profile = Profile(capture)
        runs = profile.analysis.runs
    except NpuprofError:
        return None
    unit = "duration_ns" if profile.latency.duration_ns is not None else "cycles"
    if (latency := getattr(profile.latency, unit)) is None:
        return None
    return unit, latency, runs[unit].min(), {*profile.latency.incomplete, *profile.alerts}


def passing_cuts(given, cuts, dice):
    if not (whole := outcome(given)):
        return
    unit, _, fastest, warnings = whole
    for at, (name, content) in enumerate(given.files):
        for number in range(cuts):
            end = dice.randrange(len(content) + 1)
            end = content.rfind(b"\n", 0, end) + 1 if number % 2 else end
            cut = outcome(given.with_file(at, content[:end]))
            if cut and cut[0] == unit and cut[1] < 0.99 * fastest and cut[3] <= warnings:
                yield f"{name} cut at {end} of {len(content)} gives {cut[1] / fastest:.0%}: {content[:end][-50:]}"


def main(cuts, *names):
    dice = random.Random(0)
    for name in names:
        paths = sorted(folder_of("seeds", name).iterdir())[:_MOST_SEEDS]
        for path in paths:
            if found := list(passing_cuts(decoded(path.read_bytes()), int(cuts), dice)):
                print(f"{name}/{path.name[:8]}: {len(found)} cuts pass.", *found[:2], sep="\n    ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
