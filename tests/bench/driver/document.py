"""Puts the results into docs/performance.md."""

from . import layout
from .chart import chart
from .lab import CHECKOUT
from .results import Results
from .table import Section

PAGE = CHECKOUT / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")
BEGIN, END = (
    "<!-- scripts/bench --write-docs: begin -->\n",
    "<!-- scripts/bench --write-docs: end -->\n",
)


def write_docs(sections: list[Section], results: Results) -> None:
    before, rest = PAGE.read_text().split(BEGIN)
    _, after = rest.split(END)
    revisions = dict.fromkeys(
        results.rows[row.name].revision for section in sections for row in section.rows
    )
    paragraphs = [
        f"![stbpf beside its peers]({CHART.name})",
        f"Measured at {', '.join(revisions)} on {results.machine}",
        layout.tally(sections, results.rows),
        layout.markdown(sections, results.rows),
    ]
    CHART.write_text(chart(sections, results.rows))
    PAGE.write_text(before + BEGIN + "\n" + "\n\n".join(paragraphs) + "\n\n" + END + after)
