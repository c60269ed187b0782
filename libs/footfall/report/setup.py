"""The page of `footfall check`, which shows whether points and plan are set up rightly."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ..evaluation.outcome import MIN_VISITORS
from ..trajectories.calibration import Calibration
from ..trajectories.units import public_reasons
from .density import density_maps
from .figures import Bar, Bars, Chapter, Facts, Figure, count_bar
from .intake import outcome_bars
from .names import ShopNames
from .rendering import render

_LENGTH_EDGES_MIN = (0, 1, 2, 4, 7, 15, 30, 60, np.inf)
_MOST_LISTED = 100


@dataclass(frozen=True)
class Trial:
    """What the first stages made of a sample of points."""

    points: pa.Table
    """POINTS, in metres."""
    units: pa.Table
    """The rows of SHOPS that have a geometry, on the sample's last day."""
    calibration: Calibration
    counts: Mapping[str, int]
    visits: pa.Table
    seconds_by_place: Mapping[str, float]

    @property
    def time_shares(self) -> dict[str, float]:
        """By place, the largest first."""
        seconds = Counter(self.seconds_by_place)
        return {place: s / max(seconds.total(), 1) for place, s in seconds.most_common()}


def render_setup(site: str, problems: Sequence[str], trial: Trial | None) -> str:
    if trial is None:
        sample, headlines, chapters = "no points to draw", [], []
    else:
        sample = f"a sample of {len(trial.points):,} points"
        headlines, chapters = _headlines(trial), _chapters(trial)
    return render(
        "setup.html",
        site=site,
        sample=sample,
        problems=problems,
        headlines=headlines,
        opening_figures=[],
        chapters=chapters,
    )


def _headlines(trial: Trial) -> list[tuple[str, str]]:
    measured = trial.calibration
    return [
        (f"{measured.error_m:.2g} m", "measured error on each axis"),
        (f"{measured.interval_s:.3g} s", "interval between a phone's fixes"),
        (f"{measured.floor_flicker_share:.1%}", "of fixes on the wrong floor"),
        (count_bar("", len(trial.visits), 1).cells[0], "visits found"),
    ]


def _chapters(trial: Trial) -> list[Chapter]:
    names, reasons = ShopNames(trial.units), public_reasons(trial.units)
    shop_ids, visits = trial.units["shop_id"].to_pylist(), trial.visits.to_pandas()
    is_shop = np.array([reason is None for reason in reasons], np.bool_)
    places: list[Figure] = [
        _time_shares(trial.time_shares),
        outcome_bars("cleaning", trial.counts),
    ]
    if len(trial.units):
        places.insert(0, density_maps(trial.points, trial.units, is_shop, names))
    unvisited = set(np.compress(is_shop, shop_ids).tolist()) - set(visits["shop_id"])
    public = {
        names[shop_id]: reason for shop_id, reason in zip(shop_ids, reasons, strict=True) if reason
    }
    shops: list[Figure] = [
        _visit_lengths(visits),
        _listed(
            "Shops that nobody enters",
            {names[shop_id]: "no visit in the sample" for shop_id in unvisited},
            "Many side by side suggest a gap in coverage, or a part of the plan that is misplaced.",
        ),
        _listed(
            "Units that are not shops",
            public,
            "To count one as a shop, give it the kind “shop” in the plan.",
        ),
    ]
    return [
        Chapter(
            "Points and plan",
            "The busiest squares should follow the corridors, and the points should end at the "
            "outer walls.",
            places,
        ),
        Chapter("Visits", "What a run would find in this sample.", shops),
    ]


def _time_shares(shares: Mapping[str, float]) -> Bars:
    rows = [Bar(place.capitalize(), share, (f"{share:.0%}",)) for place, share in shares.items()]
    note = (
        "Of the tracks that cleaning kept. Off the plan is well outside a floor's outermost units."
    )
    return Bars("Where the time is spent", ("Place", "Share"), rows, note)


def _visit_lengths(visits: pd.DataFrame) -> Bars:
    minutes = (visits["left_at"] - visits["arrived_at"]).dt.total_seconds() / 60
    bands = visits.groupby(pd.cut(minutes, _LENGTH_EDGES_MIN, right=False), observed=False)
    rows = [
        count_bar(
            f"{band.left:g} to {band.right:g}" if band.right < np.inf else f"{band.left:g} or more",
            count,
            len(visits),
            is_shown=visitors >= MIN_VISITORS,
        )
        for band, count, visitors in bands["user_id"].agg(["size", "nunique"]).itertuples()
    ]
    return Bars("Visit lengths", ("Minutes", "Visits", "Share"), rows)


def _listed(title: str, texts: Mapping[str, str], advice: str) -> Facts:
    more = f"And {len(texts) - _MOST_LISTED:,} more. " if len(texts) > _MOST_LISTED else ""
    return Facts(title, sorted(texts.items())[:_MOST_LISTED], more + advice if texts else "None.")
