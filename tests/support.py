"""Tiny literal profiles, and other things that tests share."""

import subprocess
import time
from pathlib import Path

from npuprof import Profile
from npuprof.capture import make_capture

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "samples"


def profile_of(ops=None, source="measured", **fields):
    tables = ("runs", "ops", "traffic", "tensors", "memories")
    provenance = dict.fromkeys(tables, source) | fields.pop("provenance", {})
    return Profile(make_capture(**{"model": "model", "source": "test", **fields}, ops=ops, provenance=provenance))


def by_layer(profile, column):
    layers = profile.layers
    return dict(zip(layers["layer"], layers[column].to_numpy(object, na_value=None), strict=True))


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")
