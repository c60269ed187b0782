"""The bottom layer's input: a feature vector for each row and each of its candidate shops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import Flags, Floats, Groups, Integers, Texts
from ..shops import open_mask
from .candidates import ShopScores, propose
from .history import MallHistory
from .observations import Observations
from .settings import CandidateSettings

PAPER_FAMILIES = (
    *("top_layer", "ap_rank", "candidate_share", "rank_weight", "sequence"),
    *("gps", "gps_knn", "popularity"),
)
KNN_FEATURE = "knn/log_votes"
HAS_WIFI_FEATURE = "top_layer/has_wifi"
_CELLS_PER_CHUNK = 100_000


@dataclass(frozen=True)
class Pairs:
    """Each row's candidates lie together, in the order of their ids."""

    names: Texts
    """Each feature's `<family>/<name>`."""
    features: NDArray[np.float32]
    shop_id: Texts
    sources: NDArray[np.uint8]
    sizes: Integers
    """Each row's number of candidates."""
    has_signal: Flags
    """Whether each row has a stable AP or a usable fix."""
    scan_match: Floats
    """For each row, like the next: what tells whether it is outside the mall."""
    fix_distance_m: Floats

    @classmethod
    def join(cls, parts: Sequence[Pairs]) -> Pairs:
        arrays = (field.name for field in fields(cls) if field.name != "names")
        joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays}
        return cls(parts[0].names, **joined)

    @property
    def groups(self) -> Groups:
        return Groups.of_sizes(self.sizes)


def family_of(feature: str) -> str:
    return feature.partition("/")[0]


def pair_chunks(
    history: MallHistory,
    observations: Observations,
    shops: pa.Table,
    not_before_day: int,
    settings: CandidateSettings,
) -> Iterator[Pairs]:
    """The rows' pairs, a few rows at a time, which bounds the memory.

    A candidate is open on the row's day, or on `not_before_day` if that is later.
    """
    days, day = np.unique(np.maximum(observations.day, not_before_day), return_inverse=True)
    is_open = open_mask(shops, history.shop_ids.tolist(), days)
    chunk_size = 1 + _CELLS_PER_CHUNK // max(len(history.shop_ids), 100)
    for start in range(0, len(observations), chunk_size):
        rows = np.arange(start, min(start + chunk_size, len(observations)))
        yield _pairs(history, observations.take(rows), is_open[day[rows]], settings)


def _pairs(
    history: MallHistory, observations: Observations, is_open: Flags, settings: CandidateSettings
) -> Pairs:
    shop_scores = ShopScores.of(history, observations)
    sources = propose(history, shop_scores, is_open, settings)
    row, shop = np.divmod(np.flatnonzero(sources), sources.shape[1])
    groups, readings = Groups(row, len(observations)), shop_scores.readings
    # A model that has gone stale keeps taking its newest days for the recent ones.
    day = np.clip(observations.day, *history.popularity.days[[0, -1]] + [-1, 1])
    features = {
        "top_layer/log_probability": np.log(shop_scores.top_layer[row, shop] + 1e-5),
        HAS_WIFI_FEATURE: readings.has_wifi[row],
        **history.ap_statistics.features(readings, groups, shop),
        **history.fingerprints.features(readings, shop_scores.nearest_scans, groups, shop),
        **history.fixes.features(observations, shop_scores.near_fixes, day, groups, shop),
        **history.popularity.features(observations, day, row, shop),
        **history.past_shops.features(shop_scores.past_payments, row, shop),
        KNN_FEATURE: np.log(shop_scores.votes[row, shop]),
    }
    return Pairs(
        names=np.array(list(features)),
        features=np.ascontiguousarray(np.array(list(features.values()), np.float32).T),
        shop_id=history.shop_ids[shop],
        sources=sources[row, shop],
        sizes=np.bincount(row, minlength=len(observations)),
        has_signal=readings.has_wifi | shop_scores.near_fixes.has_fix,
        scan_match=history.fingerprints.match(
            observations.scans, readings, shop_scores.nearest_scans
        ),
        fix_distance_m=shop_scores.near_fixes.distance_m,
    )
