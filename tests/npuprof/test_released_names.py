"""A program that was written for npuprof 0.1.0 keeps working, but for the changes that the changelog lists.

`data/released-names.json` was read from that release, and is never written again.
"""

import json
from dataclasses import fields
from inspect import signature
from operator import attrgetter
from pathlib import Path

import pandas as pd
import pytest

import npuprof
from npuprof.cli import app
from npuprof.collectors import collectors
from npuprof.parsers import formats
from npuprof.targets import builtin_targets
from tests.support import SAMPLES

RELEASED = json.loads((Path(__file__).parent / "data/released-names.json").read_bytes())
IN_THE_CHANGELOG = {("collectors", "rknn"): {"shapes"}}


def lost(kind, name, present):
    return set(RELEASED[kind][name].split()) - set(present) - IN_THE_CHANGELOG.get((kind, name), set())


def json_fields(data):
    """The keys of the top two levels, as "key" and "key.inner"."""
    for key, value in json.loads(json.dumps(data)).items():
        yield key
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                yield from (f"{key}.{inner}" for inner in item)


@pytest.fixture(scope="module")
def profile():
    return npuprof.load(SAMPLES / "captures/vela")


def test_commands_functions_settings_and_targets_keep_their_names():
    for name in RELEASED["options"]:
        options = [word for parameter in app.commands[name].params for word in parameter.opts]
        assert not lost("options", name, [*options, "-h", "--help"])
    for name in RELEASED["arguments"]:
        assert not lost("arguments", name, signature(getattr(npuprof, name)).parameters)
    for kind, known in (("formats", formats()), ("collectors", collectors())):
        for name in RELEASED[kind]:
            assert not lost(kind, name, [field.name for field in fields(known[name].settings)])
    assert set(RELEASED["targets"].split()) <= set(builtin_targets())


def test_a_profile_keeps_its_members_columns_and_json(profile):
    parts = {"Profile": profile, "Latency": profile.latency, "plot": profile.plot, "memory": profile.memory}
    for name, part in parts.items():
        assert not lost("members", name, dir(part))
    tables = "runs ops traffic tensors memories layers findings memory.usage memory.live memory.at_peak"
    for name in tables.split():
        assert not lost("columns", name, attrgetter(name)(profile).columns)
    for grouping in ("type", "engine"):
        assert not lost("columns", f"by.{grouping}", profile.by(grouping).columns)
    assert not lost("columns", "summary", npuprof.summarize([profile.save("saved")]).columns)
    assert not lost("json", "report", json_fields(profile.to_dict()))
    assert profile.to_dict()["version"] == 1


def test_a_diff_keeps_its_members_columns_json_and_statuses():
    def records(cycles):
        return npuprof.from_frame(pd.DataFrame({"name": ["conv", "fc"], "cycles": [cycles, 1000]}), clock="1GHz")

    vela = SAMPLES / "captures/vela"
    same = npuprof.diff(vela, vela, 5)
    slower = npuprof.diff(records(1000), records(2000), 5, drift=0.1)

    assert not lost("members", "Diff", dir(same))
    assert not lost("columns", "diff.layers", same.layers.columns)
    assert not lost("columns", "diff.memories", same.memories.columns)
    assert not lost("json", "diff", json_fields(same.to_dict()))
    assert (same.answer, same.regressed, same.status) == ("not slower", False, 0)
    assert (slower.answer, slower.regressed, slower.status) == ("slower", True, 1)
    assert slower.change_percent == pytest.approx(50)
    with pytest.warns(UserWarning, match="cannot gate"):
        assert not npuprof.diff(records(1000), records(2000), 5).can_gate


def test_a_tuning_keeps_its_members_columns_and_json():
    pytest.importorskip("ethosu.vela")
    pinned = {"memory_mode": "Shared_Sram", "optimise": "Performance", "arena_cache_size": "384KiB"}

    tuning = npuprof.tune(SAMPLES / "model.tflite", target="ethos-u65-256", settings=pinned, jobs=1)

    assert not lost("members", "Tuning", dir(tuning))
    assert not lost("columns", "points", tuning.points.columns)
    assert not lost("json", "tune", json_fields(tuning.to_dict()))
    assert tuning.best["command"].startswith("vela ")
