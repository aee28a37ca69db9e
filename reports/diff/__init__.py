"""A comparison in the terminal, Markdown, HTML and JSON."""

import re
from dataclasses import asdict
from typing import Any

from rich.cells import cell_len
from rich.console import Console

from npuprof.comparison import Comparison
from npuprof.comparison.sides import Side
from npuprof.reports.console import fitted, make_table, plain
from npuprof.reports.diff.content import Section, diff_content
from npuprof.reports.json_report import records
from npuprof.text import printable, shorten

VERSION = 1


def print_diff(comparison: Comparison, console: Console, top: int = 5) -> None:
    content = diff_content(comparison, top)
    console.print(plain(content.headline, "bold"))
    for line in content.lines:
        console.print(plain(line))
    for section in content.sections:
        more = f", {section.left_out:,} more not shown" if section.left_out else ""
        console.print(plain(""), plain(f"{section.title}{more}", "underline"), sep="\n")
        table = make_table(*section.headings, left=section.headings[: section.text_columns])
        widths = _widths(section, console.width)
        for row in section.rows:
            table.add_row(*map(fitted, row, widths))
        console.print(table)
    if content.notes:
        console.print(plain(""), *(plain(note, "dim") for note in content.notes), sep="\n")


def _widths(section: Section, room: int) -> list[int]:
    """Narrow the widest column until the table fits."""
    widths = [min(max(map(cell_len, column)), room) for column in zip(section.headings, *section.rows, strict=True)]
    while sum(widths) + 2 * len(widths) > room and max(widths) > 8:
        widths[widths.index(max(widths))] -= 1
    return widths


def render_markdown(comparison: Comparison, top: int = 10) -> str:
    content = diff_content(comparison, top)
    lines = [f"### {content.headline}", "", *(f"- {_markdown_text(line)}" for line in (*content.lines, *content.notes))]
    for section in content.sections:
        rule = ["---" if index < section.text_columns else "---:" for index in range(len(section.headings))]
        rows = [section.headings, rule, *([_markdown_text(shorten(c, 120)) for c in row] for row in section.rows)]
        lines += ["", f"**{section.title}**", "", *(f"| {' | '.join(row)} |" for row in rows)]
        lines += ["", f"{section.left_out:,} more not shown."] if section.left_out else []
    return "\n".join(lines) + "\n"


def _markdown_text(text: str) -> str:
    """No markup, and in a pull request no link, mention or issue reference either."""
    unlinked = re.sub(r"(@|#|:(?=\S)|www(?=\.))", "\\1\N{WORD JOINER}", printable(text))
    return re.sub(r"([\\`*_\[\]<>|~$&!])", r"\\\1", unlinked)


def render_html(comparison: Comparison, top: int = 100) -> str:
    from npuprof.reports.html.templating import render

    return render("diff.html", content=diff_content(comparison, top))


def diff_data(comparison: Comparison) -> dict[str, Any]:
    def side_data(side: Side) -> dict[str, Any]:
        capture = side.first.capture
        latency = {column: side.latency(column) for column in ("duration_ns", "cycles")}
        about = {"model": capture.model, "target": capture.target.name, "provenance": side.first.latency.source}
        return {**about, **latency, "captures": len(side.captures)}

    return {
        "version": VERSION,
        **asdict(comparison.judgement),
        "regressed": comparison.regressed,
        "change_percent": comparison.change_percent,
        "fail_above_percent": comparison.fail_above_percent,
        "before": side_data(comparison.before),
        "after": side_data(comparison.after),
        "notes": list(comparison.notes),
        "memories": records(comparison.memories),
        "layers": records(comparison.layers),
    }
