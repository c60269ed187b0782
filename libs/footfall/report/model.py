"""The chapters on the model: how it learnt, where it is right, and what it relies on."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from ..evaluation.outcome import MIN_VISITORS, Evaluation
from ..evaluation.scores import calibration_bins, calibration_error, hits_at
from .figures import HIDDEN, Bar, Bars, Chapter, Figure, Line, Lines, in_words
from .names import ShopNames
from .verdict import accuracy_bar, has_enough_visitors

_TOP = 10
_MOST_CURVE_POINTS = 200


def learning_chapter(evaluation: Evaluation) -> Chapter:
    figures: list[Figure] = [*_curves(evaluation.curves)]
    if "importance" in evaluation.tables:
        figures += _importance(evaluation.tables["importance"])
    if "coverage" in evaluation.tables and has_enough_visitors(evaluation):
        figures.append(_coverage(evaluation.tables["coverage"]))
    return Chapter("Learning", "The learning curves, and what the model relies on.", figures)


def accuracy_chapter(evaluation: Evaluation, names: ShopNames) -> Chapter:
    if not has_enough_visitors(evaluation):
        return Chapter("Accuracy", f"Hidden: fewer than {MIN_VISITORS} visitors were held out.", [])
    cases = evaluation.cases
    cases = cases.assign(is_right=hits_at(cases[f"rank_{evaluation.chosen}"], 1))
    figures: list[Figure] = [_slices(cases, column) for column in cases.filter(regex="^by_")]
    figures += [_confusions(cases, names), _calibration(cases)]
    introduction = "Where the chosen method's first answer is right, on the held-out questions."
    return Chapter("Accuracy", introduction, figures)


def _curves(curves: Mapping[str, Sequence[float]]) -> list[Lines]:
    """One figure for the curves whose names differ only after the last slash."""
    lines = defaultdict(list)
    for name, values in curves.items():
        subject, _, label = name.rpartition("/")
        points = [(step, value) for step, value in enumerate(values, 1) if math.isfinite(value)]
        thinned = points[: -1 : len(points) // _MOST_CURVE_POINTS + 1] + points[-1:]
        if points:
            lines[subject].append(Line(in_words(label), thinned))
    return [
        Lines(in_words(subject) or "Learning curves", "Epoch or round", "Loss", its_lines)
        for subject, its_lines in lines.items()
    ]


def _importance(importance: pd.DataFrame) -> list[Bars]:
    figures = []
    for column in ("family", "feature"):
        shares = importance.groupby(column)["share"].sum().nlargest(_TOP)
        rows = [Bar(in_words(name), share, (f"{share:.1%}",)) for name, share in shares.items()]
        if rows:
            figures.append(Bars(f"Importance by {column}", (in_words(column), "Share"), rows))
    return figures


def _coverage(coverage: pd.DataFrame) -> Bars:
    rows = [
        Bar(
            in_words(row.source),
            row.coverage,
            (f"{row.coverage:.1%}", f"{row.mean_candidates:.1f}"),
        )
        for row in coverage.itertuples()
    ]
    note = "How often the right shop is among a source's candidates."
    return Bars("Candidate coverage", ("Source", "Coverage", "Candidates"), rows, note)


def _slices(cases: pd.DataFrame, column: str) -> Bars:
    way, rows = in_words(column.removeprefix("by_")), []
    for value, part in cases.groupby(column, observed=True):
        label = in_words(value) if column == "by_signal" else str(value)
        if part["unit"].nunique() < MIN_VISITORS:
            rows.append(Bar(label, None, ("", f"{HIDDEN} visitors", "")))
        else:
            hits, units = part["is_right"].to_numpy(), part["unit"].to_numpy()
            rows.append(accuracy_bar(label, hits, units, f"{len(part):,}"))
    note = ""
    if column == "by_prefix_length":
        note = "The number of visits so far. 10 stands for 10 or more."
    elif len(rows) > _TOP and not pd.api.types.is_numeric_dtype(cases[column]):
        rows.sort(key=lambda row: math.inf if row.value is None else row.value)
        note = "The least accurate first."
    headers = (way.split()[0], "Right", "95% interval", "Questions")
    return Bars(f"Accuracy by {way.lower()}", headers, rows, note)


def _confusions(cases: pd.DataFrame, names: ShopNames) -> Bars:
    wrong, query_counts = cases[~cases["is_right"]], cases["shop_id"].value_counts()
    pairs = _commonest(wrong, ["shop_id", "top_shop_id"]).reset_index().drop_duplicates("shop_id")
    taken_for = dict(zip(pairs["shop_id"], pairs["top_shop_id"], strict=True))
    rows = []
    for shop_id, count in _commonest(wrong, ["shop_id"]).head(_TOP).items():
        confusion = f", often taken for {names[taken_for[shop_id]]}" if shop_id in taken_for else ""
        cells = f"{count:,}", f"{count / query_counts[shop_id]:.0%}"
        rows.append(Bar(names[shop_id] + confusion, count, cells))
    note = "The share is of the questions whose right answer is that shop." if rows else ""
    return Bars("Most-confused shops", ("Right answer", "Missed", "Share"), rows, note)


def _commonest(cases: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Counts, greatest first, of the `keys` that enough visitors share."""
    totals = cases.groupby(keys, observed=True)["unit"].agg(["size", "nunique"])
    counts = totals.loc[totals["nunique"] >= MIN_VISITORS, "size"]
    return counts.sort_values(ascending=False, kind="stable")


def _calibration(cases: pd.DataFrame) -> Lines:
    cases = cases.fillna({"top_probability": 0.0})
    stated = cases["top_probability"]
    bins = cases.groupby(calibration_bins(stated)).agg(
        stated=("top_probability", "mean"), right=("is_right", "mean"), units=("unit", "nunique")
    )
    shown = bins[bins["units"] >= MIN_VISITORS]
    lines = [
        Line("This model", list(zip(shown["stated"], shown["right"], strict=True))),
        Line("Perfect", [(0.0, 0.0), (1.0, 1.0)], is_guide=True),
    ]
    error = calibration_error(stated, cases["is_right"])
    note = f"Stated probabilities are {100 * error:.1f} points from the truth, on average."
    return Lines(
        "Calibration", "Stated probability of the first answer", "Share right", lines, note
    )
