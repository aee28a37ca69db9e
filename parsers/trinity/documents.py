"""Reading a JSON file whose shape is known."""

from typing import TypeVar

import msgspec

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile

_Document = TypeVar("_Document")


def read_document(file: SourceFile, shape: type[_Document], what: str) -> _Document:
    try:
        return msgspec.json.decode(file.text, type=shape, strict=False)
    except msgspec.DecodeError as error:
        raise InputError(f"{file.name} is not a whole Trinity {what} ({error}). Save it again.") from error
