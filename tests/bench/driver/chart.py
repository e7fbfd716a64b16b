"""An SVG of how many times better than its peer stbpf is, for each row with such a target."""

import math
from dataclasses import dataclass
from html import escape

from .layout import number
from .results import Result
from .table import Section

WIDTH, LABELS, MARGIN, LINE, TOP = 900, 430, 70, 20, 64
TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]
STYLE = """text { font: 12px sans-serif; fill: #222 } .heading { font-weight: bold }
.peer { fill: #666 } .met { fill: #2b6cb0 } .missed { fill: #dd6b20 }
.grid { stroke: #ddd } .target { stroke: #111; stroke-width: 2 }"""


@dataclass
class Bar:
    name: str
    peer: str
    times: float
    target: float
    verdict: str


def bars_of(section: Section, results: dict[str, Result]) -> list[Bar]:
    bars = []
    for row in section.rows:
        result = results[row.name]
        ratio = result.ratio() or 0
        # A row that needs --full compares stbpf with itself.
        if (
            row.peer
            and row.target
            and row.target.of_ratio
            and ratio > 0
            and not (result.faults or row.is_large)
        ):
            power = 1 if row.target.is_least else -1
            bars.append(
                Bar(
                    row.name,
                    row.peer.name,
                    ratio**power,
                    row.target.bound**power,
                    result.verdict(row),
                )
            )
    return bars


class Scale:
    """Logarithmic, and always with 1 in it."""

    def __init__(self, values: list[float]):
        self.low, self.high = min(1, *values), max(2, *values)

    def x(self, value: float) -> int:
        return round(
            LABELS + (WIDTH - LABELS - MARGIN) * math.log(value / self.low, self.high / self.low)
        )


def draw_bar(bar: Bar, scale: Scale, y: int) -> str:
    left, right = sorted((scale.x(1), scale.x(bar.times)))
    target = scale.x(bar.target)
    return (
        f'<text x="24" y="{y}">{escape(bar.name)} '
        f'<tspan class="peer">/ {escape(bar.peer)}</tspan></text>'
        f'<rect class="{bar.verdict}" x="{left}" y="{y - 11}" width="{right - left}" height="13"/>'
        f'<path class="target" d="M{target} {y - 13}v17"/>'
        f'<text x="{max(right, target) + 6}" y="{y}">{number(bar.times)}x</text>'
    )


def chart(sections: list[Section], results: dict[str, Result]) -> str:
    groups = {section.title: bars for section in sections if (bars := bars_of(section, results))}
    scale = Scale(
        [1]
        + [value for bars in groups.values() for bar in bars for value in (bar.times, bar.target)]
    )
    body, y = [], TOP
    for title, bars in groups.items():
        body.append(f'<text class="heading" x="12" y="{y}">{escape(title)}</text>')
        body += [draw_bar(bar, scale, y + LINE * place) for place, bar in enumerate(bars, 1)]
        y += LINE * (len(bars) + 1) + LINE // 2
    grid = [
        f'<path class="grid" d="M{scale.x(tick)} {TOP - 12}V{y - LINE}"/>'
        f'<text x="{scale.x(tick)}" y="{TOP - 18}" text-anchor="middle">{tick:g}x</text>'
        for tick in TICKS
        if scale.low <= tick <= scale.high
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}"'
            f' viewBox="0 0 {WIDTH} {y}">',
            f'<style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>',
            '<text class="heading" x="12" y="22">How many times better stbpf does than its peer. '
            "A black mark is the target; an orange bar misses it.</text>",
            *grid,
            *body,
            "</svg>\n",
        ]
    )
