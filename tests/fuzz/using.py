"""Reading an input as npuprof does."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from npuprof.api.graphs import _with_model
from npuprof.capture import make_capture
from npuprof.capture.merging import combine
from npuprof.collectors.agent.protocol import GREETING
from npuprof.collectors.rknn.container import read_container
from npuprof.parsers import formats
from npuprof.parsers.base import SourceFile
from npuprof.parsers.models import HEAD_BYTES, model_format, parse_model
from npuprof.parsers.reading import parse_files
from npuprof.storage.profiles import open_capture
from tests.fuzz_cases import worker_protocol
from tests.support import profile_of


def capture_of(given):
    """The input's capture, or None if it is of a kind that gives none. Raises what npuprof raises."""
    if given.format in OTHER_READERS:
        return OTHER_READERS[given.format](given)
    files = [SourceFile(name, content) for name, content in given.files]
    models = [file for file in files if model_format(file.name, file.head[:HEAD_BYTES])]
    if not (captured := [file for file in files if file not in models]):
        return None
    is_signed = any(formats()[given.format].recognises(file.in_utf8()) for file in captured)
    capture = combine(parse_files(captured, format=None if is_signed else given.format, settings=given.settings))
    for model in models[:1]:
        capture = _with_model(capture, parse_model(model.name, model.data), None, ())
    return capture


@contextmanager
def on_disk(given):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in given.files:
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(content)
        yield Path(folder)


def _model(given):
    """Beside a capture that has the model's own nodes, so that they all match."""
    model = parse_model(*given.files[0])
    nodes = model.graph({}).nodes[:200]
    ops = {"name": [node.name for node in nodes], "type": [node.type for node in nodes], "cycles": [9] * len(nodes)}
    return (
        _with_model(make_capture(model="m", source="csv", provenance={}, ops=ops), model, None, ()) if nodes else None
    )


def _profile(given):
    with on_disk(given) as folder:
        return open_capture(folder)


def _container(given):
    with on_disk(given) as folder:
        read_container(folder / given.files[0][0])


def _target(given):
    ops = {"name": ["a", "b"], "cycles": [900, 50], "macs": [10**5, 0], "mem_read_bytes": [64, 4096]}
    with on_disk(given) as folder:
        return profile_of(ops).with_target(folder / given.files[0][0]).captured


def _worker(given):
    """Each file is a frame's JSON. Its lengths are kept true, or hardly any change would get past the header."""
    frames = []
    for name, text in given.files:
        binary = b"ab" * (b"\\u0000bytes" in text)
        header = len(text).to_bytes(4, "little") + len(binary).to_bytes(8, "little")
        frames.append(text if name == "stream" else header + text + binary)
    if isinstance(error := worker_protocol.follow(GREETING + b"".join(frames)), Exception):
        raise error


OTHER_READERS = {"model": _model, "profile": _profile, "rknn-file": _container, "target": _target, "worker": _worker}
