"""The frames that npuprof and its worker exchange: a header, a JSON object, then the bytes that the JSON refers to.

Reading a frame never runs code, and a frame's size is limited, so the other end need not be trusted.
"""

from __future__ import annotations

import json
import struct
from dataclasses import is_dataclass
from typing import IO, Any

# The worker prints this first. A login script may have printed anything before it.
GREETING = b"npuprof worker, protocol 1\n"
MAX_JSON_BYTES = 2**28
MAX_BINARY_BYTES = 2**32
_HEADER = struct.Struct("<IQ")  # the length of the JSON, and of the bytes after it
_BYTES_KEY = "\0bytes"  # {_BYTES_KEY: n} stands for the next n bytes after the JSON
_READ_BYTES = 2**24


class ProtocolError(Exception):
    """What was received is not a frame."""


def encode(kind: str, body: object = None) -> bytes:
    """One frame. The body may hold whatever JSON can, and also bytes and dataclasses."""
    pieces: list[bytes] = []

    def plain(value: Any) -> Any:
        if isinstance(value, bytes):
            pieces.append(value)
            return {_BYTES_KEY: len(value)}
        if is_dataclass(value):
            return vars(value)
        raise TypeError(f"A message cannot hold a {type(value).__name__}.")

    text = json.dumps({"kind": kind, "body": body}, default=plain).encode()
    return b"".join([_HEADER.pack(len(text), sum(map(len, pieces))), text, *pieces])


def read_frame(stream: IO[bytes]) -> tuple[str, Any]:
    """The next frame's kind and body. Raises `EOFError` if the stream ends first."""
    json_bytes, binary_bytes = _HEADER.unpack(_read_exactly(stream, _HEADER.size))
    if json_bytes > MAX_JSON_BYTES or binary_bytes > MAX_BINARY_BYTES:
        raise ProtocolError(
            f"it claims {json_bytes:,} bytes of JSON and {binary_bytes:,} of data, which is over the limit of "
            f"{MAX_JSON_BYTES >> 20} MiB and {MAX_BINARY_BYTES >> 30} GiB"
        )
    text, binary, taken = _read_exactly(stream, json_bytes), _read_exactly(stream, binary_bytes), 0

    def restored(fields: dict[str, Any]) -> Any:
        nonlocal taken
        if _BYTES_KEY not in fields:
            return fields
        size = fields[_BYTES_KEY]
        if type(size) is not int or not 0 <= size <= len(binary) - taken:
            raise ProtocolError("it refers to bytes that it does not have")
        taken += size
        return binary[taken - size : taken]

    try:
        frame = json.loads(text, object_hook=restored)
    except (ValueError, RecursionError) as error:
        raise ProtocolError("it is not JSON") from error
    if not isinstance(frame, dict) or not isinstance(frame.get("kind"), str):
        raise ProtocolError("it does not say what kind of message it is")
    return frame["kind"], frame.get("body")


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    """Reads in pieces, so that memory is spent on bytes that arrive and not on a size that is merely claimed."""
    pieces = []
    while size:
        pieces.append(stream.read(min(size, _READ_BYTES)))
        if not pieces[-1]:
            raise EOFError
        size -= len(pieces[-1])
    return b"".join(pieces)
