"""Results as a Markdown table and as a chart."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Sequence

from runtimes import RUNTIMES


@dataclasses.dataclass(frozen=True)
class Result:
    """One measure at one thread count."""

    name: str
    threads: int
    ratio: float
    goal: float
    unit: str = ""
    medians: dict[str, float] = dataclasses.field(default_factory=dict)
    # The largest difference of Tenon's outputs from ONNX Runtime's, over their largest value.
    error: float | None = None
    right: bool = True


_HEADINGS = ("Threads", *RUNTIMES, "Ratio", "Goal", "Error")


def _line(name: str, cells: Sequence[str]) -> str:
    return f"| {name:<28} | " + " | ".join(f"{cell:>12}" for cell in cells) + " |"


def heading() -> str:
    """The first two lines of the table."""
    return _line("Measure", _HEADINGS) + "\n" + _line("---", ["---:"] * len(_HEADINGS))


def row(result: Result) -> str:
    """One line of the table."""
    medians = (result.medians.get(runtime) for runtime in RUNTIMES)
    return _line(
        result.name,
        (
            str(result.threads),
            *("" if median is None else f"{median:.4g} {result.unit}" for median in medians),
            f"{result.ratio:.2f}",
            f"{result.goal:.2f}" + ("" if result.ratio <= result.goal else " missed"),
            "" if result.error is None else f"{result.error:.0e}{'' if result.right else ' WRONG'}",
        ),
    )


def chart(results: Sequence[Result]) -> str:
    """An SVG with a bar for each ratio to a peer, and a tick at its goal."""
    shown = [result for result in results if len(result.medians) != 1]
    left, pitch, top = 250, 16, 34
    scale = 380 / max([1.2, *(result.ratio for result in shown)])
    bottom = top + pitch * len(shown)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 {bottom + 10}"'
        ' font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="18" font-size="13">Tenon over the best peer: shorter is better.'
        " The line is a tie, and a tick is the goal.</text>",
    ]
    for index, result in enumerate(sorted(shown, key=lambda result: result.threads)):
        y = top + pitch * index
        colour = "#3b7dbf" if result.ratio <= result.goal else "#d9822b"
        label = f"{result.name}, {result.threads} thread{'s' * (result.threads > 1)}"
        parts += [
            f'<text x="{left - 6}" y="{y + 10}" text-anchor="end">{html.escape(label)}</text>',
            f'<rect x="{left}" y="{y}" width="{result.ratio * scale:.0f}" height="12"'
            f' fill="{colour}"/>',
            f'<path d="M{left + result.goal * scale:.0f} {y}v12" stroke="black" stroke-width="2"/>',
            f'<text x="650" y="{y + 10}">{result.ratio:.2f}</text>',
        ]
    parts += [f'<path d="M{left + scale:.0f} {top - 4}V{bottom}" stroke="gray"/>', "</svg>", ""]
    return "\n".join(parts)
