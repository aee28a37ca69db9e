"""The single-file HTML report, and the summary that a notebook shows."""

from npuprof.analysis import Analysis
from npuprof.reports.html.overview import overview
from npuprof.reports.html.templating import render


def render_html(analysis: Analysis) -> str:
    """One page that holds its own style, script, charts, data and trace."""
    # The notebook's summary needs none of these, and matplotlib is slow to import.
    from npuprof.reports.html.embedded import embedded_trace, page_data
    from npuprof.reports.html.sections import about, drawn_sections

    sections = drawn_sections(analysis)
    data, cuts = page_data(analysis, sections.figures)
    used_bytes = len(data) + sum(len(figure.svg) for figure in sections.figures)
    trace = embedded_trace(analysis, used_bytes)
    return render(
        "report.html",
        **overview(analysis),
        **about(analysis),
        sections=sections,
        data=data,
        left_out=[*sections.left_out, *cuts, *filter(None, [trace.note])],
        trace=trace,
    )


def render_summary(analysis: Analysis) -> str:
    """A fragment with no script, whose style touches nothing outside it."""
    return render("summary.html", **overview(analysis))
