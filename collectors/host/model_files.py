"""The files that make up one model, all of which a board needs, and keeping a model from naming any others."""

import os
import re
from collections.abc import Iterator
from glob import escape
from mmap import ACCESS_READ, mmap
from pathlib import Path, PurePosixPath

from npuprof.errors import InputError
from npuprof.support.text import shorten

MOST_FILES = 5000
# By the suffix of a model's main file, what the names of its other files add to its stem.
_BESIDE = {".xml": (".bin",), ".pdmodel": (".pdiparams",), ".meta": (".index", ".data-*")}
# In an ONNX file, what comes before the name of a tensor's external data, and of a provider's compiled context.
_ONNX_REFERENCES = (b"\x0a\x08location\x12", b"\x0a\x10ep_cache_context\x22")
_LENGTH = re.compile(rb"[\x01-\x7f]|[\x80-\xff][\x01-\x07]")  # as protobuf writes a number below 1,024


def files_of(model: Path) -> dict[str, Path]:
    """By their paths from the folder that holds the model. Nothing outside that folder is ever among them."""
    if model.is_dir():
        inside = (path for path in sorted(model.rglob("*")) if "/." not in f"/{path.relative_to(model).as_posix()}")
        paths = [path for path in inside if path.is_file()]
    else:
        endings = _BESIDE.get(model.suffix.lower(), ())
        beside = [path for ending in endings for path in sorted(model.parent.glob(escape(model.stem) + ending))]
        paths = [model, *beside, *([] if endings else _named_in_onnx(model))]
    files = {path.relative_to(model.parent).as_posix(): path for path in paths}
    if len(files) > MOST_FILES:
        raise InputError(f"{model.name} has {len(files):,} files, and at most {MOST_FILES:,} can be sent to a board.")
    return files


def refuse_outside_data(model: Path) -> None:
    """An ONNX file may come from anyone, and older tools read whichever file it names as its weights."""
    if model.is_file():
        _refuse_outside(model, set(_references(model)))


def _refuse_outside(model: Path, names: set[str]) -> None:
    # In Hugging Face's cache, a model and its weights are both links into one other folder.
    own_folders = {model.parent.resolve(), model.resolve().parent}
    for name in sorted(names):
        path = model.parent / name.replace("\\", "/")
        if os.path.isfile(path) and not any(map(path.resolve().is_relative_to, own_folders)):  # noqa: PTH113
            raise InputError(
                f"{model.name} takes its weights from {shorten(name, 100)!r}, which leads out of its folder. "
                "If you trust that file, put a copy beside the model."
            )


def _named_in_onnx(model: Path) -> Iterator[Path]:
    inside = set()
    for name in set(_references(model)):
        relative = PurePosixPath(name.replace("\\", "/"))
        stays_inside = not (relative.is_absolute() or ".." in relative.parts or ":" in name or "\0" in name)
        if stays_inside and len(name) < 256 and (model.parent / relative).is_file():
            inside.add(str(relative))
    _refuse_outside(model, inside)  # a link can still lead out
    return (model.parent / name for name in sorted(inside))


def _references(model: Path) -> Iterator[str]:
    """Searching the bytes is far quicker than parsing a large model. A chance match names no file."""
    if not model.stat().st_size:
        return
    with model.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        for sign in _ONNX_REFERENCES:
            at = 0
            while (found := data.find(sign, at)) >= 0:
                at = found + len(sign)
                if length := _LENGTH.match(data[at : at + 2]):
                    size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(length[0]))
                    yield data[at + length.end() : at + length.end() + size].decode(errors="replace")
