"""Reading a JSON file whose shape is known."""

import codecs
from typing import Any

import msgspec

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile


def read_json(file: SourceFile, shape: Any, what: str, remedy: str, part: bytes | None = None) -> Any:
    """The file as an instance of `shape`, which is any type that msgspec decodes.

    `what` and `remedy` are for the error, as in "a whole QHAS file" and "Make it again.". With `part`, only that piece
    of the file is decoded.
    """
    try:
        return msgspec.json.decode(
            file.data.removeprefix(codecs.BOM_UTF8) if part is None else part, type=shape, strict=False
        )
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise json_error(file, what, remedy, error) from error


def is_json_list(file: SourceFile) -> bool:
    """Whether the file's outermost value is a list."""
    return file.head.lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith(b"[")


def json_error(file: SourceFile, what: str, remedy: str, error: Exception) -> InputError:
    """The error for a file that is not the JSON that it should be."""
    if isinstance(error, msgspec.ValidationError):
        return InputError(f"{file.name} is not {what}: {error}. {remedy}")
    return InputError(
        f"{file.name} ({len(file.data):,} bytes) is not {what}: it is damaged or cut short ({error}). {remedy}"
    )
