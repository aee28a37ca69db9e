"""Choosing a file of an input, and a change that suits its kind."""

import random
from contextlib import suppress

import atheris
import numpy as np

from npuprof.parsers.models import model_format
from tests.fuzz.inputs import Input, decoded
from tests.fuzz.text import changed_text
from tests.fuzz.trees import changed_json, changed_onnx, changed_parquet


def mutate(data, other, max_size, seed):
    """Now and then, the input gains a file of the other input, as when a user mixes up two captures."""
    dice, given = random.Random(seed), decoded(data)
    if dice.random() < 0.08:
        name, content = dice.choice(decoded(other).files)
        kept = [file for file in given.files if file[0] != name and dice.random() < 0.8]
        mixed = Input(given.format, [*kept, (name, content)], given.settings).encoded()
        return mixed if len(mixed) <= max_size else data
    for _ in range(dice.choice([1, 1, 2, 3, 4, 6])):  # a parse costs far more than a change, so it tries several
        given = _changed_input(given, dice)
    return changed if len(changed := given.encoded()) <= max_size else data


def _changed_input(given, dice):
    at = dice.randrange(len(given.files))
    name, content = given.files[at]
    luck = dice.random()
    if luck < 0.015 and len(given.files) > 1:
        return Input(given.format, given.files[:at] + given.files[at + 1 :], given.settings)
    if luck < 0.03 and len(given.files) < 8:
        return Input(given.format, [*given.files, (f"2{name}", content)], given.settings)
    if luck < 0.15 or not content:
        return given.with_file(at, atheris.Mutate(content, len(content) + 64))
    with suppress(Exception):  # an earlier change has broken the syntax, or this one does not fit the field's type
        return given.with_file(at, _change_for(name, content, dice)(content, dice))
    return given.with_file(at, _changed_binary(content, dice))


def _change_for(name, content, dice):
    if content.startswith(b"PAR1"):
        return changed_parquet
    if model_format(name, content[:4096]) == "onnx":
        return changed_onnx
    if content.count(b"\0", 0, 1024) > 4:
        return _changed_binary
    is_json = content.lstrip()[:1] in b"[{" and content.rstrip()[-1:] in b"]}"
    return changed_json if is_json and dice.random() < 0.75 else changed_text


def _changed_binary(content, dice):
    """Most often a small number is changed, since weights and padding are neither lengths nor offsets."""
    if dice.random() < 0.05 or len(content) < 16:
        return content[: dice.randrange(len(content))]
    words = np.frombuffer(content, "<i4", len(content) // 4)
    small = np.flatnonzero((words != 0) & (words > -(2**16)) & (words < 2**21))
    at = 4 * int(dice.choice(small)) if len(small) and dice.random() < 0.7 else dice.randrange(len(content))
    width = dice.choice([1, 2, 4, 4, 4, 8])
    at += dice.choice([0, 0, 0, 2, 4, -4])
    at = min(max(at - at % min(width, 4), 0), len(content) - width)
    old, top = int.from_bytes(content[at : at + width], "little"), 256**width
    new = dice.choice([0, 0, 1, 2, old + 1, old - 1, old + 4, old * 2, top // 2 - 1, top // 2, -1, dice.randrange(top)])
    return content[:at] + (new % top).to_bytes(width, "little") + content[at + width :]
