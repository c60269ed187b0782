"""The chapter on the data that went in."""

from collections.abc import Mapping, Sequence

from ..trajectories.histograms import BIN_TOPS
from .content import ReportContent
from .figures import Bars, Chapter, Facts, Figure, count_bar, in_words

_MOST_DAYS = 30
_MATCHES = {
    "inside": "Stays inside a shop",
    "nearest": "Stays near a shop",
    "unmatched": "Stays far from any shop",
}
_HISTOGRAMS = {
    "sampling_interval_s": ("Sampling intervals", "Seconds", "Intervals"),
    "track_points": ("Track lengths", "Points", "Tracks"),
}


def intake_chapter(content: ReportContent) -> Chapter:
    figures: list[Figure] = [outcome_bars(*stage) for stage in content.counts.items() if stage[1]]
    days = [(str(day), reason) for day, reason in sorted(content.days_left_out.items())]
    earlier = len(days) - _MOST_DAYS
    note = f"And {earlier:,} earlier days." if earlier > 0 else "" if days else "None."
    figures.append(Facts("Days left out of training", days[-_MOST_DAYS:], note))
    for name in _HISTOGRAMS:
        if any(content.histograms.get(name, ())):
            figures.append(_histogram(name, content.histograms[name]))
    return Chapter("Data", "What each stage kept and dropped, over the training window.", figures)


def outcome_bars(stage: str, counts: Mapping[str, int]) -> Bars:
    total, rows = sum(counts.values()), []
    for outcome, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        is_loss = outcome.startswith(("dropped", "rejected", "unmatched"))
        label = in_words(outcome.replace("_", ":_", 1) if is_loss else outcome)
        rows.append(
            count_bar(_MATCHES.get(outcome, label), count, total, tone="muted" if is_loss else "")
        )
    return Bars(f"Rows at the {stage.replace('_', ' ')} stage", ("Outcome", "Rows", "Share"), rows)


def _histogram(name: str, counts: Sequence[int]) -> Bars:
    title, *headers = _HISTOGRAMS[name]
    tops = BIN_TOPS[name]
    lows = [tops[0], *(top + 1 for top in tops[:-1])]
    labels = [
        f"{top:,}" if low == top else f"{low:,} to {top:,}"
        for low, top in zip(lows, tops, strict=True)
    ]
    bins = zip([*labels, f"over {tops[-1]:,}"], counts, strict=True)
    rows = [count_bar(label, count, sum(counts)) for label, count in bins]
    return Bars(title, (*headers, "Share"), rows, "In opening hours, before cleaning.")
