"""The few shops that the bottom layer chooses among: the top layer's, and the rules'."""

from dataclasses import dataclass
from enum import IntFlag, auto

import numpy as np
from numpy.typing import NDArray

from ..arrays import Flags, Floats, Integers
from .ap_statistics import NO_SHOP, RULE_SHOPS
from .fingerprints import scan_votes
from .gps import NearFixes
from .history import MallHistory
from .observations import Observations, Readings
from .settings import CandidateSettings

_RULE_APS = 3
MAX_PAST_SHOPS = 20


class Source(IntFlag):
    TOP_LAYER = auto()
    MOST_HEARD = auto()
    STRONGEST_HEARD = auto()
    CONNECTED = auto()
    NEAREST_MEDIAN = auto()
    PAST_SHOPS = auto()
    NEIGHBOURS = auto()


RULES = ~(Source.TOP_LAYER | Source.NEIGHBOURS)


@dataclass(frozen=True)
class ShopScores:
    """Every shop's scores for each row, from which the candidates are chosen."""

    readings: Readings
    near_fixes: NearFixes
    nearest_scans: dict[str, Floats]
    top_layer: Floats
    votes: Floats
    """Of the nearest scans; without Wi-Fi, of the nearest fixes; else of all payments."""
    past_payments: Floats

    @classmethod
    def of(cls, history: MallHistory, observations: Observations) -> ShopScores:
        readings = history.readings(observations.scans)
        near_fixes = history.fixes.near(observations)
        nearest_scans = history.fingerprints.nearest(readings)
        fix_votes = history.fixes.votes(near_fixes)
        votes = np.where(
            readings.has_wifi[:, None], scan_votes(nearest_scans["gain_free"]), fix_votes
        )
        payments = history.popularity.payments
        votes = votes + 0.001 * payments / payments.sum()
        return cls(
            readings=readings,
            near_fixes=near_fixes,
            nearest_scans=nearest_scans,
            top_layer=history.top_layer.probabilities(readings),
            votes=votes / votes.sum(axis=1, keepdims=True),
            past_payments=history.past_shops.counts(observations.user, len(payments)),
        )


def propose(
    history: MallHistory, shop_scores: ShopScores, is_open: Flags, settings: CandidateSettings
) -> NDArray[np.uint8]:
    """Rows x shops: the sources that propose each shop. A closed shop has none."""
    row_count, shop_count = is_open.shape
    sources = np.zeros((row_count, shop_count + 1), np.uint8)  # NO_SHOP lands in the last column

    def add(source: Source, shops: Integers) -> None:
        sources[np.arange(row_count)[:, None], shops.reshape(row_count, -1)] |= np.uint8(source)

    def best(scores: Floats, count: int) -> Integers:
        """The open shops with the highest scores above zero; ties go to the first id."""
        scores = np.where(is_open, scores, 0)
        shops = np.argsort(-scores, axis=1, kind="stable")[:, :count]
        return np.where(np.take_along_axis(scores, shops, axis=1) > 0, shops, NO_SHOP)

    readings, statistics = shop_scores.readings, history.ap_statistics
    add(Source.TOP_LAYER, best(shop_scores.top_layer, settings.top_layer))
    add(Source.MOST_HEARD, statistics.most_heard_in[readings.ap[:, :_RULE_APS]])
    add(Source.STRONGEST_HEARD, statistics.strongest_in[readings.ap[:, :_RULE_APS]])
    add(Source.CONNECTED, statistics.most_connected_in[readings.connected_ap])
    add(
        Source.NEAREST_MEDIAN, best(1 / (1 + shop_scores.near_fixes.median_distances_m), RULE_SHOPS)
    )
    add(Source.PAST_SHOPS, best(shop_scores.past_payments, MAX_PAST_SHOPS))
    neighbours = best(shop_scores.votes, settings.neighbours + settings.top_layer)
    neighbours[readings.has_wifi, settings.neighbours :] = NO_SHOP
    add(Source.NEIGHBOURS, neighbours)
    return sources[:, :-1] * is_open
