"""From an app's scans to visits: clean them, ask locate, and decode its answers over time."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Flags, Floats, Integers, offsets_of
from ..clock import SECOND_US, SiteClock, microseconds
from ..tables import INSTANT, SCANS, VISITS
from .cleaning import presence_us
from .matching import merge_repeats
from .scan_posterior import FIRST_SHOP, Answers, likeliest_shops
from .settings import CleaningSettings
from .shopper import LONGEST_EFFECTIVE_S
from .spells import choose_spells, follows_silence, least_points, time_covered
from .steps import Steps, group_into_steps
from .tracks import Fixes, Tracks

type Locate = Callable[[pa.Table, int], pa.Table]
"""From SCANS and `top_k` to LOCATE_PREDICTIONS, of any release."""

_CANDIDATES = 10
# Lower than for fixes, since the few scans of a short visit can never make it as sure.
_SHORT_VISIT_PROBABILITY = 0.6
# A device never moves when this share of its scans have one likeliest shop. Some are always wrong.
_FIXED_SHARE = 0.9
_HOUR_US = 3600 * SECOND_US


class ScanVisits(NamedTuple):
    visits: pa.Table
    """VISITS, by `user_id` and `arrived_at`."""
    counts: dict[str, int]
    """`kept`, and `dropped_<rule>` for each rule in its turn. They add up to the input."""


class _Labels(NamedTuple):
    scan: Integers
    """For each candidate of each scan, like the next two."""
    shop: Integers
    """Positions in `shop_ids`, which are sorted."""
    probability: Floats
    likeliest_shop: Integers
    """For each scan, like the next. -1 where the answer is a fallback."""
    probability_outside: Floats
    shop_ids: pa.Array

    @property
    def is_outside(self) -> Flags:
        return self.probability_outside > 0.5


@dataclass(frozen=True)
class ScanDecoder:
    clock: SiteClock
    cleaning: CleaningSettings
    max_silence_s: float
    merge_gap_s: float

    def find_visits(self, scans: pa.Table, locate: Locate) -> ScanVisits:
        """From a business day's VISITOR_SCANS, in any order. Each visitor is decoded alone."""
        scans, dropped = self._clean(scans)
        labels, time_us = _ask(locate, scans), microseconds(scans["time_stamp"])
        track = _track_numbers(scans)
        # A scan from outside has no shop either, but it does end a visit.
        is_kept = (labels.likeliest_shop >= 0) | labels.is_outside
        dropped["no_signal"] = int((~is_kept).sum())
        for rule, of_track in self._residents(track, time_us, labels).items():
            dropped[rule] = int((is_kept & of_track[track]).sum())
            is_kept &= ~of_track[track]

        rows = np.flatnonzero(is_kept)
        visits = self._decode(scans, track, rows, labels) if len(rows) else VISITS.empty_table()
        dropped["outside"] = int(labels.is_outside[rows].sum())
        counts = {f"dropped_{rule}": count for rule, count in dropped.items()}
        return ScanVisits(visits, {"kept": len(rows) - dropped["outside"], **counts})

    def _clean(self, scans: pa.Table) -> tuple[pa.Table, dict[str, int]]:
        """By visitor and time. These rules need no answer, so they spare locate the work."""
        left = [len(scans)]
        scans = scans.filter(self.clock.is_open(microseconds(scans["time_stamp"])))
        left.append(len(scans))
        names = dict.fromkeys(["user_id", "time_stamp", *scans.column_names])
        scans = scans.sort_by([(name, "ascending") for name in names])
        track = _track_numbers(scans)
        scans = scans.filter((np.bincount(track) <= self.cleaning.max_points)[track])
        left.append(len(scans))
        scans = scans.filter(~scans.to_pandas().duplicated().to_numpy())
        left.append(len(scans))
        track = _track_numbers(scans)
        intervals_s = _intervals_s(track, microseconds(scans["time_stamp"]))
        least = self.cleaning.min_points or least_points(intervals_s)
        scans = scans.filter((np.bincount(track) >= least)[track])
        rules = "closed_hours", "long_track", "duplicate", "short_track"
        return scans, dict(zip(rules, (-np.diff([*left, len(scans)])).tolist(), strict=True))

    def _residents(self, track: Integers, time_us: Integers, labels: _Labels) -> dict[str, Flags]:
        """For each track. An app that scans all day at home makes nobody staff."""
        is_inside = (labels.likeliest_shop >= 0) & ~labels.is_outside
        counts = np.bincount(track[is_inside], minlength=track.max(initial=-1) + 1)
        time_us, shop = time_us[is_inside], labels.likeliest_shop[is_inside]
        is_fixed, is_staff = np.zeros((2, len(counts)), np.bool_)
        for number, (start, end) in enumerate(itertools.pairwise(offsets_of(counts))):
            hours = presence_us(time_us, start, end) / _HOUR_US
            is_staff[number] = hours >= self.cleaning.staff_hours
            if hours >= self.cleaning.fixed_device_hours:
                in_one_shop = np.bincount(shop[start:end]).max()
                is_fixed[number] = in_one_shop >= _FIXED_SHARE * (end - start)
        return {"fixed_device": is_fixed, "staff": is_staff}

    def _decode(
        self, scans: pa.Table, track: Integers, rows: Integers, labels: _Labels
    ) -> pa.Table:
        time_us = microseconds(scans["time_stamp"])[rows]
        _, track, lengths = np.unique(track[rows], return_inverse=True, return_counts=True)
        # Scans have no coordinates, and steps need only their times.
        x, y = np.zeros((2, len(rows)))
        tracks = Tracks(offsets_of(lengths), Fixes(time_us, x, y, np.zeros(len(rows), np.int16)))
        steps = group_into_steps(tracks, self.max_silence_s)
        interval_s = _intervals_s(track, time_us)[track[steps.offsets[:-1]]]

        answers = _mean_answers(labels, rows, steps)
        unit, posterior = likeliest_shops(answers, steps, follows_silence(steps, interval_s))
        spans = time_covered(steps, interval_s, way_s=0)
        crossing_s = np.zeros(FIRST_SHOP + len(labels.shop_ids))
        first, last = choose_spells(
            unit, posterior, spans, steps, FIRST_SHOP, crossing_s, _SHORT_VISIT_PROBABILITY
        )

        first_scans = scans.select(["user_id", "time_stamp"]).take(rows[steps.offsets[first]])
        columns = {
            "trip_id": self.clock.trip_ids(*first_scans.columns),
            "user_id": first_scans["user_id"],
            "shop_id": labels.shop_ids.take(unit[first] - FIRST_SHOP),
            "arrived_at": pa.array(spans.began_us[first], INSTANT),
            "left_at": pa.array(spans.ended_us[last], INSTANT),
        }
        return merge_repeats(pa.table(columns, VISITS), self.merge_gap_s)


def _track_numbers(scans: pa.Table) -> Integers:
    """Rising from 0, for scans in the order of their visitors."""
    return scans["user_id"].combine_chunks().dictionary_encode().indices.to_numpy()


def _intervals_s(track: Integers, time_us: Integers) -> Floats:
    """Each track's median. It is the phone's own, since each system rations an app's scans."""
    gaps_s = pd.Series(np.diff(time_us, prepend=0) / SECOND_US)
    is_gap = (np.diff(track, prepend=-1) == 0) & (gaps_s > 0)
    return np.fmin(gaps_s.where(is_gap).groupby(track).median().to_numpy(), LONGEST_EFFECTIVE_S)


def _ask(locate: Locate, scans: pa.Table) -> _Labels:
    queries = scans.append_column("row_id", pa.arange(0, len(scans)).cast(pa.string()))
    answers = locate(queries.select(SCANS.names), _CANDIDATES)
    scan = answers["row_id"].cast(pa.int64()).to_numpy()
    probability_outside, likeliest_shop = np.zeros(len(scans)), np.full(len(scans), -1)
    if "probability_outside" in answers.column_names:
        probability_outside[scan] = np.nan_to_num(answers["probability_outside"].to_numpy())
    # A fallback ranks shops by their trade, which says nothing of where this phone is.
    is_evidence = ~answers["is_fallback"].to_numpy()
    answers, scan = answers.filter(is_evidence), scan[is_evidence]
    shop_ids = answers["shop_id"].unique().sort()
    shop = pc.index_in(answers["shop_id"], shop_ids).to_numpy()
    is_likeliest = answers["rank"].to_numpy() == 1
    likeliest_shop[scan[is_likeliest]] = shop[is_likeliest]
    probability = answers["probability"].to_numpy()
    return _Labels(scan, shop, probability, likeliest_shop, probability_outside, shop_ids)


def _mean_answers(labels: _Labels, rows: Integers, steps: Steps) -> Answers:
    """A mean, so that a phone that scans often weighs no more than the time that it covers."""
    sizes, shop_count = np.diff(steps.offsets), max(len(labels.shop_ids), 1)
    step_of_scan = np.full(len(labels.likeliest_shop), -1)
    step_of_scan[rows] = np.arange(len(sizes)).repeat(sizes)
    is_kept = step_of_scan[labels.scan] >= 0
    keys = step_of_scan[labels.scan] * shop_count + labels.shop
    keys, candidate = np.unique(keys[is_kept], return_inverse=True)
    step, shop = np.divmod(keys, shop_count)
    return Answers(
        offsets_of(np.bincount(step, minlength=len(sizes))),
        shop,
        np.bincount(candidate, labels.probability[is_kept]) / sizes[step],
        np.add.reduceat(labels.probability_outside[rows], steps.offsets[:-1]) / sizes,
    )
