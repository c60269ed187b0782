"""From the likeliest unit of each step to visits and rests, for fixes and for scans alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Flags, Floats
from ..clock import SECOND_US
from .shopper import WALKING
from .steps import Steps

# A spell in a shop is a visit if it lasts the first of these times. How probable its best step must
# be falls with its length, since a few stray fixes make a short spell but not a long one.
_VISIT_LENGTHS_S, _LONG_VISIT_PROBABILITY = (30.0, 360.0), 0.5
# Spells in one shop are one visit unless the phone was this probably outside all shops in between.
_OUTSIDE_PROBABILITY = 0.98
SHORTEST_REST_S = 420.0
_SILENCE_INTERVALS, _SHORTEST_SILENCE_S = 3, 60.0
_SHORTEST_TRACK_S, _TRACK_POINTS = 60, (3, 10)


class Spans(NamedTuple):
    """From when until when each step stands for its phone."""

    began_us: NDArray[np.int64]
    ended_us: NDArray[np.int64]


def least_points(interval_s: float | Floats) -> NDArray[np.int64]:
    """A track with fewer is someone who was heard in passing."""
    return np.clip(_SHORTEST_TRACK_S / interval_s, *_TRACK_POINTS).astype(np.int64)


def follows_silence(steps: Steps, interval_s: float | Floats) -> Flags:
    return steps.gap_s > np.maximum(_SILENCE_INTERVALS * interval_s, _SHORTEST_SILENCE_S)


def time_covered(steps: Steps, interval_s: float | Floats, way_s: float | Floats) -> Spans:
    """Neighbours share the time between them.

    A silence belongs to the step before it, until the phone must have left to reach the next, which
    takes at least `way_s`.
    """
    is_after_silence = follows_silence(steps, interval_s)
    before_s = np.where(is_after_silence, interval_s, steps.gap_s) / 2
    on_the_way_s = is_after_silence * way_s
    after_s = np.roll(np.maximum(steps.gap_s - np.maximum(before_s, on_the_way_s), 0), -1)
    return Spans(
        steps.first_us - (before_s * SECOND_US).astype(np.int64),
        steps.last_us + (after_s * SECOND_US).astype(np.int64),
    )


def choose_spells(
    unit: NDArray[np.int64],
    posterior: NDArray[np.float64],
    spans: Spans,
    steps: Steps,
    first_shop: int,
    crossing_s: Floats,
    short_visit_probability: float,
    may_go_on: bool = False,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first and last step of each visit and long rest. `crossing_s` is by unit.

    Where tracks `may_go_on`, their last spell is as long as it need be, since it hasn't ended.
    """
    starts = steps.is_first | (unit != np.roll(unit, 1))
    first, last = np.flatnonzero(starts), np.flatnonzero(np.roll(starts, -1))
    length_s = (spans.ended_us[last] - spans.began_us[first]) / SECOND_US
    in_shop, best_posterior = unit[first] >= first_shop, np.maximum.reduceat(posterior, first)
    is_long = length_s >= np.maximum(_VISIT_LENGTHS_S[0], crossing_s[unit[first]])
    is_visit = in_shop & (is_long | (may_go_on & np.roll(steps.is_first, -1)[last]))
    least_probabilities = short_visit_probability, _LONG_VISIT_PROBABILITY
    is_visit &= best_posterior >= np.interp(length_s, _VISIT_LENGTHS_S, least_probabilities)
    is_rest = ~in_shop & (unit[first] != WALKING) & (length_s >= SHORTEST_REST_S)

    # Doubtful spells are passed over, and so join the visits on either side if these agree.
    is_sure = is_visit | is_rest | (~in_shop & (best_posterior >= _OUTSIDE_PROBABILITY))
    first, last, is_visit, is_rest = (of[is_sure] for of in (first, last, is_visit, is_rest))
    continues = is_visit & (np.diff(unit[first], prepend=WALKING) == 0)
    continues &= np.diff(steps.is_first.cumsum()[first], prepend=0) == 0
    is_stay = is_visit | is_rest
    return first[is_stay & ~continues], last[is_stay & ~np.roll(continues, -1)]
