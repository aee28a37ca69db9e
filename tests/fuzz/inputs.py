"""One input of the fuzzer: a set of files that are read together. It is stored whole, so any fault can be replayed."""

import hashlib
import os
from pathlib import Path

import msgspec

ROOT = Path(__file__).parents[2]  # tests.support has it too, but would import npuprof before it is instrumented
WORK = Path(os.environ.get("NPUPROF_FUZZ", ROOT / ".tools" / "fuzz"))
MAX_BYTES = 700_000


class Input(msgspec.Struct):
    format: str  # one of npuprof's formats, or a key of `using.OTHER_READERS`
    files: list[tuple[str, bytes]]
    settings: dict[str, str | int | float | bool] = {}

    def encoded(self):
        return msgspec.msgpack.encode(self)

    def with_file(self, index, content):
        files = [(name, content if at == index else own) for at, (name, own) in enumerate(self.files)]
        return Input(self.format, files, self.settings)

    def keep_as_seed(self):
        if len(data := self.encoded()) <= MAX_BYTES:
            (folder_of("seeds", self.format) / hashlib.sha1(data).hexdigest()).write_bytes(data)


def decoded(data):
    return msgspec.msgpack.decode(data, type=Input)


def folder_of(*parts):
    folder = WORK.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
