"""What the fuzzer starts from: a module for each format, found by being here.

Each has `cases()`, which gives pairs of a format's name and the contents of the files that it reads together.
Where the files' names matter, the contents are in a dictionary by name.
"""

import gzip
import os
import pkgutil
from importlib import import_module
from pathlib import Path

from tests.support import ROOT

DATA, CORPUS = "tests/parsers/data", os.environ.get("NPUPROF_CORPUS", "absent")


def read_set(*patterns):
    """The contents of the files that match, unzipped. Only a pattern's last part may have wildcards."""
    paths = [path for pattern in patterns for path in sorted((ROOT / pattern).parent.glob(Path(pattern).name))]
    return [
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for path in paths
        if path.is_file() and path.suffix != ".md"
    ]


def all_cases():
    """Every case whose files are here."""
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return [(name, files) for module in modules for name, files in module.cases() if files]
