"""How often the regression gate is wrong: `python -m benchmarks.gate`. It takes about ten minutes."""

import numpy as np

import npuprof
from benchmarks.harness import ROOT
from npuprof.capture import make_capture

CAPTURES, RUNS, LIMIT_PERCENT = 5, 50, 5
DRIFT, NOISE, OUTLIER_RATE, OUTLIER_FACTOR = 0.04, 0.05, 0.05, 3


def simulated_side(random: np.random.Generator, slowdown: float) -> list[npuprof.Profile]:
    runs = 1e7 * slowdown * random.lognormal(0, DRIFT, (CAPTURES, 1)) * random.lognormal(0, NOISE, (CAPTURES, RUNS))
    runs *= np.where(random.random(runs.shape) < OUTLIER_RATE, OUTLIER_FACTOR, 1)
    fields = {"model": "simulated", "source": "simulated", "provenance": {"ops": "measured"}}
    return [
        npuprof.Profile(make_capture(ops={"run_id": range(RUNS), "name": "op", "duration_ns": own}, **fields))
        for own in runs
    ]


def simulated_failures(slowdown: float, trials: int) -> int:
    random = np.random.default_rng(0)
    sides = ((simulated_side(random, 1), simulated_side(random, slowdown)) for _ in range(trials))
    return sum(npuprof.diff(before, after, LIMIT_PERCENT).regressed for before, after in sides)


def real_results(trials: int) -> list:
    model = ROOT / "samples" / "model.bin"
    return [npuprof.diff(model, model, LIMIT_PERCENT, runs=20).comparison.judgement for _ in range(trials)]


if __name__ == "__main__":
    for slowdown in (1.04, 1.2):
        print(
            f"Simulated {slowdown - 1:.0%} slowdown: the gate failed {simulated_failures(slowdown, 500)} of 500 times"
        )
    results = real_results(100)
    answers = {answer: sum(r.answer == answer for r in results) for answer in ("slower", "inconclusive", "not slower")}
    print(f"An unchanged model on this CPU: {answers}")
    print(f"With a limit of 0%, it would have failed {sum(r.interval_percent[0] > 0 for r in results)} times")
