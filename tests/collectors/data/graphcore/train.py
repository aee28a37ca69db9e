"""A stand-in for a user's Poplar program: `train.py ENDING ENGINE=HOW...`. It leaves what it saw in `seen.json`."""

import json
import os
import sys
import time
from pathlib import Path

ending, *engines = sys.argv[1:]
options = json.loads(os.environ["POPLAR_ENGINE_OPTIONS"])
print("epoch 1")
try:
    Path("seen.json").write_text(json.dumps({"options": options, "variables": list(os.environ), "pid": os.getpid()}))
    time.sleep(600 if ending == "hang" else 0)
finally:
    for name, how in (engine.split("=") for engine in engines):
        folder = Path(options["autoReport.directory"], name)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "profile.pop").write_bytes(b"SQLite format 3\0" + how.encode())
        (folder / "debug.cbor").write_bytes(b"\xa0")
sys.exit(int(ending))
