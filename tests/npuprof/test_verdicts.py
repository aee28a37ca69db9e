import pytest

from npuprof.capture.remedy import Remedy
from npuprof.targets import Target
from tests.support import by_layer, profile_of

# One byte and ten MACs in a nanosecond.
CHIP = Target(clock_hz=1e9, macs_per_cycle=10, bandwidth_bytes_per_s=1e9)
MEMORIES = {
    "memory": ["SRAM", "DRAM"],
    "fast": [True, False],
    "capacity_bytes": [1024, None],
    "bandwidth_bytes_per_s": [8e9, 1e9],
}


def test_the_vendors_split_flags_a_fifth_or_more():
    profile = profile_of({"name": ["a", "b"], "cycles": [100, 100], "compute_cycles": [81, 80]})

    assert by_layer(profile, "bound") == {"a": "compute", "b": "memory"}
    assert by_layer(profile, "wait_share") == pytest.approx({"a": 19 / 200, "b": 20 / 200})


def test_a_roofline_tells_memory_compute_and_overhead_apart():
    ops = {
        "name": ["m", "c", "o"],
        "duration_ns": [1000] * 3,
        "mem_read_bytes": [900, 100, 10],
        "macs": [1000, 8000, 10],
    }
    profile = profile_of(ops, target=CHIP)

    assert by_layer(profile, "bound") == {"m": "memory", "c": "compute", "o": "overhead"}
    assert by_layer(profile, "utilization")["c"] == pytest.approx(0.8)
    assert by_layer(profile, "wait_share")["m"] == pytest.approx(800 / 3000)


def test_bytes_and_time_alone_never_show_compute():
    profile = profile_of({"name": ["a", "b"], "duration_ns": [1000, 1000], "mem_read_bytes": [900, 1]}, target=CHIP)

    assert by_layer(profile, "bound") == {"a": "memory", "b": "unknown"}
    assert by_layer(profile, "wait_share")["b"] is None


def test_each_memory_is_held_against_its_own_bandwidth():
    traffic = {"layer": ["near", "far"], "memory": ["SRAM", "DRAM"], "read_bytes": [900, 900]}
    profile = profile_of({"name": ["near", "far"], "duration_ns": [1000, 1000]}, traffic=traffic, memories=MEMORIES)

    assert by_layer(profile, "bound") == {"near": "unknown", "far": "memory"}
    assert by_layer(profile.with_target(bandwidth="100GB/s"), "bound")["far"] == "unknown"


def test_a_timeline_without_transfers_shows_nothing_about_waits():
    profile = profile_of({"name": ["a", "b"], "start_ns": [0, 500], "duration_ns": [10, 10]})

    assert by_layer(profile, "bound") == {"a": "unknown", "b": "unknown"}
    assert "needs its bytes" in by_layer(profile, "evidence")["a"]


def test_movement_goes_by_type_and_not_by_a_missing_compute_task():
    ops = {
        "name": ["work", "conv", "transpose"],
        "type": ["Conv", "Conv", "Transpose"],
        "kind": ["compute", "transfer", "transfer"],
        "start_ns": [0, 0, 100],
        "duration_ns": [100, 50, 50],
    }

    assert by_layer(profile_of(ops), "bound") == {"work": "compute", "conv": "unknown", "transpose": "movement"}


def test_time_that_an_estimate_cannot_explain_is_overhead():
    ops = {"name": ["near", "far"], "duration_ns": [150, 1000], "cycles": [100, 100], "compute_cycles": [10, 10]}
    profile = profile_of(ops, target=CHIP, provenance={"ops.cycles": "estimated", "ops.compute_cycles": "estimated"})

    assert by_layer(profile, "bound") == {"near": "memory", "far": "overhead"}
    assert profile.provenance["layers.wait_share"] == "estimated"


def test_a_fallback_without_a_cost_comes_first_and_marks_the_total():
    ops = {"name": ["a", "b"], "kind": ["compute", "host"], "cycles": [100, None], "compute_cycles": [1, None]}
    profile = profile_of(ops | {"fallback_reason": [None, "stride 4"]})

    assert profile.findings["cause"].tolist() == ["fallback", "bandwidth"]
    assert "stride 4" in profile.findings["detail"][0]
    assert str(profile.latency) == "at least 100 cycles"


@pytest.mark.parametrize(
    ("data", "useful", "footprint", "cause", "words"),
    [
        ("weights", 4096, 4096, "weights_streamed", "4.1 kB of weights"),
        ("weights", 4096, 512, "weights_reread", "512 bytes of weights cause 4,096 bytes of reads"),
        ("activations", 256, 256, "wasted_bursts", "94% of each burst"),
        ("activations", 4096, 4096, "activations_spill", "3 KiB more than the 1 KiB of SRAM"),
        ("activations", 4096, 512, "activations_reread", "512 B of activations cause 4.1 kB"),
    ],
)
def test_the_cause_comes_from_traffic_against_meminfo(data, useful, footprint, cause, words):
    row = {
        "layer": "a",
        "memory": "DRAM",
        "data": data,
        "read_bytes": 4096,
        "useful_bytes": useful,
        "footprint_bytes": footprint,
    }
    profile = profile_of(
        {"name": ["a"], "cycles": [100], "compute_cycles": [10]},
        traffic={key: [value] for key, value in row.items()},
        memories=MEMORIES,
    )

    assert (by_layer(profile, "cause"), by_layer(profile, "memory")) == ({"a": cause}, {"a": "DRAM"})
    assert words in profile.findings["detail"][0]
    assert profile.findings["saving_cycles"][0] == 90


def test_one_finding_covers_a_cause_and_the_vendors_remedy_replaces_the_general_one():
    remedies = (
        Remedy("bandwidth", "compiler setting", "set X."),
        Remedy("bandwidth", "model change", "no.", layers=("z",)),
    )
    ops = {
        "name": ["a", "b", "t"],
        "type": ["Add", "Add", "Transpose"],
        "cycles": [100, 300, 50],
        "compute_cycles": [50, 50, 50],
    }

    findings = profile_of(ops, remedies=remedies).findings

    assert findings["layers"].tolist() == [["b", "a"], ["t"]]
    assert findings["remedy"][0] == "Compiler setting, untested: set X."


def test_a_layer_far_slower_than_its_twins_is_suspect_only_in_a_single_run():
    ops = {"name": ["a", "b", "c"], "type": ["MaxPool"] * 3, "shape": ["1x8"] * 3, "duration_ns": [5000, 260, 240]}

    single = profile_of(ops).findings.iloc[0]
    repeated = profile_of({key: values * 2 for key, values in ops.items()} | {"run_id": [0, 0, 0, 1, 1, 1]})

    assert (single["cause"], single["layers"], single.isna()["saving_share"]) == ("suspect", ["a"], True)
    assert repeated.findings.empty


def test_a_layer_far_beyond_the_peaks_gets_no_verdict():
    profile = profile_of({"name": ["a"], "duration_ns": [100], "mem_read_bytes": [5000], "macs": [10]}, target=CHIP)

    assert by_layer(profile, "bound") == {"a": "unknown"}
    assert "Check the clock and bandwidth" in profile.notes[0]


def test_ports_that_move_together_count_their_time_once():
    profile = profile_of(
        {
            "name": ["a"] * 3,
            "kind": ["transfer", "transfer", "compute"],
            "start_ns": [0, 0, 100],
            "duration_ns": [100, 100, 10],
        },
        traffic={"layer": ["a"], "memory": ["DDR"], "data": ["weights"], "read_bytes": [600]},
    )

    assert "at 6 GB/s" in profile.findings["detail"][0]


def test_much_time_that_no_op_accounts_for_is_the_first_finding():
    profile = profile_of({"name": ["t"], "type": ["Transpose"], "cycles": [10]}, runs={"cycles": [100]})

    assert profile.findings["title"].tolist() == ["No op accounts for 90% of the time", "Only moving data: t takes 10%"]


@pytest.mark.filterwarnings("error")
def test_a_bandwidth_of_zero_counts_as_unknown():
    ops, traffic = {"name": ["a"], "duration_ns": [100]}, {"layer": ["a"], "memory": ["DRAM"], "read_bytes": [4096]}
    profile = profile_of(ops, traffic=traffic, memories=MEMORIES | {"bandwidth_bytes_per_s": [8e9, 0]})

    assert (by_layer(profile, "bound"), by_layer(profile, "wait_share")) == ({"a": "unknown"}, {"a": None})
