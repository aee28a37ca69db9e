"""Seeds: the cases in tests/fuzz_cases, and, as a pytest plug-in, every set of files that a test has parsed.

pytest -p tests.fuzz.seeding tests/parsers
"""

from dataclasses import fields

import pytest

from npuprof.api import graphs
from npuprof.parsers import models, reading
from tests.fuzz.inputs import Input


def keep_cases():
    from tests.fuzz_cases import all_cases

    for name, files in all_cases():
        named = files.items() if isinstance(files, dict) else ((f"file{at}", data) for at, data in enumerate(files))
        Input(name, list(named)).keep_as_seed()


@pytest.fixture(autouse=True)
def keeping_what_is_parsed(monkeypatch):
    parse, parse_model, parsed = reading._parse, models.parse_model, []

    def parse_and_keep(entry, files, settings):
        capture = parse(entry, files, settings)
        stated = {one.name: value for one in fields(settings) if (value := getattr(settings, one.name)) != one.default}
        plain = {name: value for name, value in stated.items() if isinstance(value, str | int | float)}
        parsed.append(Input(entry.name, [(file.name, bytes(file.data)) for file in files], plain))
        parsed[-1].keep_as_seed()
        return capture

    def parse_model_and_keep(name, data):
        model, file = parse_model(name, data), (name, bytes(data))
        Input("model", [file]).keep_as_seed()
        for capture in parsed[-1:]:
            Input(capture.format, [*capture.files, file], capture.settings).keep_as_seed()
        return model

    monkeypatch.setattr(reading, "_parse", parse_and_keep)
    for module in (models, graphs):
        monkeypatch.setattr(module, "parse_model", parse_model_and_keep)
