import re
import runpy
from dataclasses import fields

import pytest

from npuprof.cli import app
from npuprof.collectors import collectors
from npuprof.parsers import formats
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("samples/**/README.md")])
CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
# Those that no one collector or format declares.
OTHER_SETTINGS = {"convert", "onnx2tf_python", "quantizer_python", "runtime"}


def test_the_api_reference_is_up_to_date():
    script = runpy.run_path(ROOT / "docs/make_api_reference.py")

    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"]()


def anchors(page):
    prose = CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere_and_examples_use_real_options(page):
    text = page.read_text(encoding="utf-8")
    declared = [*collectors().values(), *formats().values()]
    settings = {field.name for one in declared for field in fields(one.settings)} | OTHER_SETTINGS

    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", CODE_BLOCK.sub("", text)):
        linked = page.parent / path if path else page
        assert linked.exists()
        assert not anchor or anchor in anchors(linked), f"{path}#{anchor}"
    for command, rest in re.findall(rf"npuprof ({'|'.join(app.commands)})\b([^`#&|\n]*)", text):
        known = {word for parameter in app.commands[command].params for word in parameter.opts}
        assert set(re.findall(r"(?<= )--?[a-z][\w-]*", rest.partition(" -- ")[0])) <= known, command + rest
    assert set(re.findall(r"--set (?:[\w-]+:)?([a-z]\w*)=", text)) <= settings
