"""Turns measured lines into Markdown tables and a chart."""

import math
import re
import statistics
from html import escape
from pathlib import Path

from benchmarks.harness import Line

HEADER = "| Work | Rowkeep | Against | Its figure | Ratio | Target |\n| --- | --- | --- | --- | --- | --- |"

_DOCS = Path(__file__).parents[1] / "docs"
_CHARTED_SUITES = ("embedded", "http", "langgraph", "postgres")


def _number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def _summary(samples: list[float], unit: str) -> str:
    """The median, and half the range as a share of it."""
    if not samples:
        return ""
    median = statistics.median(samples)
    spread = f" ±{(max(samples) - min(samples)) / 2 / median:.0%}" if len(samples) > 1 and median else ""
    return f"{_number(median)}{'' if unit.startswith('/') else ' '}{unit}{spread}"


def table_row(line: Line) -> str:
    suffix = "×" if line.theirs else f" {line.unit}"
    target = ""
    if line.holds is not None:
        bound = f"≥ {_number(line.at_least)}" if line.at_least is not None else f"≤ {_number(line.at_most)}"
        target = f"{bound}{suffix}: {'holds' if line.holds else '**missed**'}"
    ratio = f"{line.figure:.2f}×" if line.theirs else ""
    cells = (
        line.work,
        _summary(line.ours, line.unit),
        line.against,
        _summary(line.theirs, line.unit),
        ratio,
        target,
    )
    return f"| {' | '.join(cells)} |"


def _section(suite: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=<!-- {suite} -->\n).*?(?=<!-- end -->)", re.DOTALL)


def publish(suite: str, lines: list[Line]) -> None:
    """Replaces the suite's table on the performance page, and draws the chart from that page."""
    page = _DOCS / "performance.md"
    table = "\n".join([HEADER, *map(table_row, lines)]) + "\n"
    text = _section(suite).sub(lambda _: table, page.read_text("utf-8"), count=1)
    page.write_text(text, "utf-8")
    rows = [
        row.strip("| ").split(" | ")
        for each in _CHARTED_SUITES
        for row in _section(each).search(text)[0].splitlines()
    ]
    bars = [(f"{row[0]} ({row[2]})", float(row[4][:-1])) for row in rows if _is_charted(row)]
    (_DOCS / "images" / "speed.svg").write_text(_chart(bars), "utf-8")


def _is_charted(row: list[str]) -> bool:
    """Rates that have a target, and the ceiling."""
    return (
        len(row) > 4
        and "/s" in row[1]
        and "idle" not in row[0]
        and (row[-1].startswith("≥") or "Webdis" in row[2])
    )


def _chart(bars: list[tuple[str, float]]) -> str:
    def x(ratio: float) -> int:
        return round(700 + 70 * math.log2(max(0.125, min(ratio, 16))))

    height = 60 + 24 * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1040 {height}"'
        ' font-family="sans-serif" font-size="12">',
        f'<rect width="1040" height="{height}" fill="#fff"/>',
        '<text x="700" y="18" text-anchor="middle" font-weight="bold">Rowkeep’s rate over the peer’s</text>',
    ]
    for tick in (0.25, 0.5, 1, 2, 4, 8, 16):
        parts.append(f'<path d="M{x(tick)} 44V{height - 8}" stroke="{"#555" if tick == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(tick)}" y="38" text-anchor="middle" fill="#555">{tick}×</text>')
    for place, (label, ratio) in enumerate(bars):
        y, (left, right) = 50 + 24 * place, sorted((x(1), x(ratio)))
        colour = "#2a7f62" if ratio >= 1 else "#c0563b"
        parts.append(f'<text x="520" y="{y + 12}" text-anchor="end">{escape(label.replace("`", ""))}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{right - left}" height="16" fill="{colour}"/>')
        parts.append(f'<text x="{right + 5}" y="{y + 12}">{ratio:.2f}×</text>')
    return "\n".join([*parts, "</svg>\n"])
