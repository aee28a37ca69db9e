from tests.fuzz_cases import read_set

EVERY_KEY = b"""name = "board"
base = "rk3588"
clock = "1GHz"
bandwidth = "8GB/s"
macs_per_cycle = 256
macs_per_s = 1e12
cores = 2
beat_bytes = 16
estimate_ratio = [0.9, 1.1]

[memories.sram]
on_npu = true
fast = true
capacity = "512KiB"
bandwidth = 4e9
"""


def cases():
    for content in (EVERY_KEY, *read_set("samples/targets/*.toml", "tests/collectors/data/vela/*.toml")):
        yield "target", {"chip.toml": content}
