"""Users' text, read from bytes and made safe to show."""

import re
from collections.abc import Sequence

import webencodings

# Control characters can move a terminal's cursor, and direction overrides can reorder a line.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COUNTED = re.compile(r"([A-Za-z])[A-Za-z_]+(\.\d+)")  # layers.2 can stand as l.2


def decode_text(data: bytes) -> str:
    """Bytes as text: UTF-8, unless a byte-order mark says otherwise."""
    return webencodings.decode(data, webencodings.UTF8)[0]


def well_formed(name: str) -> str:
    """A file's name that any output can hold. Bytes of another encoding, which Python keeps as they are, become �."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def printable(text: object) -> str:
    """One line, with control characters spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def shorten(text: str, length: int) -> str:
    """Keep what tells names apart: their ends, and the parts of a path that are numbered."""
    if len(text) <= length:
        return text
    parts = text.split("/") if text.count("/") < 50 and " " not in text else [text]
    dropped = [(index, "…") for index, part in enumerate(parts[:-1]) if not any(map(str.isdigit, part))]
    counted = [(index, m[1] + m[2]) for index, part in enumerate(parts[:-1]) if (m := _COUNTED.fullmatch(part))]
    for index, stand_in in (*dropped, *reversed(counted[1:])):
        if len(text) > length:
            parts[index] = stand_in
            text = re.sub("(…/)+", "…/", "/".join(parts))
    if len(text) <= length:
        return text
    head = (length - 1) // 3
    return f"{text[:head]}…{text[len(text) - (length - 1 - head) :]}"
