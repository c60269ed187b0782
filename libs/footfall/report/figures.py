"""The few kinds of figure that the page can draw. They hold plain text, which the page escapes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from ..evaluation.outcome import MIN_VISITORS
from ..evaluation.scores import Interval

HIDDEN = f"under {MIN_VISITORS}"


@dataclass(frozen=True)
class Bar:
    label: str
    value: float | None
    """None draws nothing: the figure is hidden or unknown."""
    cells: Sequence[str]
    interval: Interval | None = None
    tone: str = ""
    """`strong`, `muted` or `bad`."""


@dataclass(frozen=True)
class Bars:
    """A table with a bar in each row, or a dot and whiskers where the row has an interval."""

    kind: ClassVar = "bars"
    title: str
    headers: Sequence[str]
    rows: Sequence[Bar]
    note: str = ""
    is_wide: bool = False

    @cached_property
    def _span(self) -> tuple[float, float]:
        ends = [0.0, *(row.value for row in self.rows if row.value is not None)]
        for interval in (row.interval for row in self.rows if row.interval):
            ends += [interval.low, interval.high]
        ends = [end for end in ends if math.isfinite(end)]
        return min(ends), max(ends) - min(ends) or 1.0

    def percent(self, value: float) -> float:
        """How far across the figure a value lies."""
        least, span = self._span
        return round(min(max(100 * (value - least) / span, 0.0), 100.0), 2)


@dataclass(frozen=True)
class Line:
    label: str
    points: Sequence[tuple[float, float]]
    is_guide: bool = False


@dataclass(frozen=True)
class Lines:
    kind: ClassVar = "lines"
    is_wide: ClassVar = False
    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    note: str = ""

    @cached_property
    def ticks(self) -> list[list[float]]:
        """For x and for y. The first and last are the edges of the plot."""
        points = [point for line in self.lines for point in line.points]
        return [_round_ticks(min(values), max(values)) for values in zip(*points, strict=True)]

    def fraction(self, axis: int, value: float) -> float:
        first, *_, last = self.ticks[axis]
        return (value - first) / (last - first)


@dataclass(frozen=True)
class Outline:
    path: str
    """SVG path data."""
    shade: int | None
    """From 0, the fewest visits; None where they are hidden."""
    tooltip: str


@dataclass(frozen=True)
class FloorPlan:
    title: str
    outlines: Sequence[Outline]
    busiest: Sequence[tuple[str, float, float]]
    """A caption, and the x and y of its marker."""
    width: float
    height: float


@dataclass(frozen=True)
class FloorPlans:
    kind: ClassVar = "plans"
    is_wide: ClassVar = True
    title: str
    plans: Sequence[FloorPlan]
    shade_labels: Sequence[str]
    note: str = ""


@dataclass(frozen=True)
class DensityMap:
    """Every path is SVG path data."""

    title: str
    shades: Sequence[str]
    """A path for each shade, from the fewest visitors."""
    shops: Sequence[tuple[str, str]]
    """A path and a name."""
    public_units: Sequence[tuple[str, str]]
    width: float
    height: float


@dataclass(frozen=True)
class DensityMaps:
    kind: ClassVar = "densities"
    is_wide: ClassVar = True
    title: str
    maps: Sequence[DensityMap]
    shade_labels: Sequence[str]
    note: str = ""


@dataclass(frozen=True)
class Facts:
    """A heading with a few labelled sentences."""

    kind: ClassVar = "facts"
    is_wide: ClassVar = False
    title: str
    facts: Sequence[tuple[str, str]]
    note: str = ""


Figure = Bars | Lines | FloorPlans | DensityMaps | Facts


@dataclass(frozen=True)
class Chapter:
    title: str
    introduction: str
    figures: Sequence[Figure]


def count_bar(label: str, count: int, total: int, is_shown: bool = True, tone: str = "") -> Bar:
    """A count with its share. Fewer rows than `MIN_VISITORS` mean fewer visitors too."""
    if count and (count < MIN_VISITORS or not is_shown):
        return Bar(label, None, (HIDDEN if count < MIN_VISITORS else "hidden", ""))
    share = count / max(total, 1)
    return Bar(
        label, count, (f"{count:,}", "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"), None, tone
    )


_SPELLINGS = {"wifi": "Wi-Fi", "tfidf": "TF-IDF", "knn": "kNN", "markov": "Markov", "db": "dB"} | {
    word.lower(): word for word in ("AP", "GPS", "LSTM", "RSSI", "XGBoost", "LightGBM")
}


def in_words(name: str) -> str:
    """One of our own names, such as `group_lstm`, for people."""
    words = re.sub(r"[a-z]+", lambda word: _SPELLINGS.get(word[0], word[0]), name)
    words = words.replace("_", " ").replace("/", ": ")
    return words if words.startswith("kNN") else words[:1].upper() + words[1:]


def _round_ticks(least: float, greatest: float) -> list[float]:
    span = greatest - least or 1.0
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power * 5 >= span)
    first = math.floor(least / step)
    last = max(math.ceil(greatest / step), first + 1)
    return [round(number * step, 12) for number in range(first, last + 1)]
