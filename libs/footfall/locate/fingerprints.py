"""A sample of each shop's past scans, and how near a new scan is to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq, Levenshtein
from rapidfuzz.process import cdist

from ..arrays import Floats, Groups, Integers, offsets_of, ratio, sample_by_group
from ..compiled import CACHE
from .observations import NO_AP, Readings
from .scans import Scans
from .settings import HistorySettings
from .top_layer import as_matrix

NEIGHBOURS = 5
_FLOOR_DBM = -105
# Small, since a mall that replaces half of its APs is still the same mall.
_STABLE_SHARE_EXPONENT = 0.25


@dataclass(frozen=True)
class Fingerprints:
    scans: Readings
    """Shop after shop, each shop's in random order."""
    shop_offsets: Integers
    ap_count: int
    sequences_per_shop: int

    @classmethod
    def of(
        cls,
        readings: Readings,
        shop: Integers,
        ap_count: int,
        shop_count: int,
        settings: HistorySettings,
        random: np.random.Generator,
    ) -> Fingerprints:
        """Sample from rows that all have Wi-Fi."""
        kept = sample_by_group(shop, settings.max_scans_per_shop, random)
        offsets = offsets_of(np.bincount(shop[kept], minlength=shop_count))
        return cls(readings.take(kept), offsets, ap_count, settings.max_sequences_per_shop)

    def nearest(self, readings: Readings) -> dict[str, Floats]:
        """For each scale, rows x shops x NEIGHBOURS: the nearest scans' Sørensen similarities."""
        shape = len(readings.ap), len(self.shop_offsets) - 1, NEIGHBOURS
        nearest = {name: np.zeros(shape, np.float32) for name in _SCALES}
        for name, index in self._indexes.items():
            overlaps = np.zeros(len(self.scans.ap), np.float32)
            _keep_nearest(readings.ap, _SCALES[name](readings), *index, overlaps, nearest[name])
        return nearest

    def match(self, scans: Scans, readings: Readings, nearest: dict[str, Floats]) -> Floats:
        """How like the mall's each scan is, from 0 to 1. NaN where the row or the mall has none."""
        powed, gain_free = (nearest[name][:, :, 0].max(axis=1) for name in ("powed", "gain_free"))
        # What a long scan loses to the cap on its APs isn't unknown.
        row = scans.rows
        is_in_cap = scans.rssi_dbm >= readings.rssi_dbm[row, -1]
        strength = np.bincount(row, _powed_dbm(scans.rssi_dbm) * is_in_cap, len(readings.ap))
        stable_share = ratio(_powed(readings).sum(axis=1), strength)
        match = np.minimum(np.sqrt(powed * gain_free) * stable_share**_STABLE_SHARE_EXPONENT, 1)
        return np.where((scans.lengths > 0) & (self.ap_count > 0), match, np.nan)

    def sequence_distances(self, readings: Readings, row: Integers, shop: Integers) -> Floats:
        """Pairs x 2: the mean Jaccard and normalised edit distance; 1 where either has no scan."""
        queries, distances = _ApStrings.of(readings), np.ones((len(row), 2))
        has_scans = readings.has_wifi[row] & (np.diff(self.shop_offsets)[shop] > 0)
        for one_shop in np.unique(shop[has_scans]):
            pairs = np.flatnonzero(has_scans & (shop == one_shop))
            distances[pairs] = queries.take(row[pairs]).mean_distances(self._sequences[one_shop])
        return distances

    def features(
        self, readings: Readings, nearest: dict[str, Floats], groups: Groups, shop: Integers
    ) -> dict[str, Floats]:
        jaccard, edit = self.sequence_distances(readings, groups.row, shop).T
        features = {
            "sequence/jaccard": jaccard,
            "sequence/edit": edit,
            "nearest_scan/jaccard_gap": groups.gap(-jaccard),
        }
        for name, all_similarities in nearest.items():
            similarities = all_similarities[groups.row, shop]
            mean = ratio(similarities.sum(axis=1), (similarities > 0).sum(axis=1))
            features[f"nearest_scan/{name}"] = similarities[:, 0]
            features[f"nearest_scan/{name}_gap"] = groups.gap(similarities[:, 0])
            features[f"nearest_scan/{name}_mean_gap"] = groups.gap(mean)
        return features

    @cached_property
    def _indexes(self) -> Mapping[str, tuple[Integers, Integers, Floats, Floats, Integers]]:
        """On each scale: the scans that heard each AP, and how well; each scan's total."""
        indexes = {}
        for name, scale in _SCALES.items():
            strengths = scale(self.scans)
            by_ap = as_matrix(strengths, self.scans, self.ap_count).tocsc()
            postings = by_ap.indptr.astype(np.uint32), by_ap.indices.astype(np.uint32), by_ap.data
            indexes[name] = *postings, strengths.sum(axis=1), self.shop_offsets.astype(np.uint32)
        return indexes

    @cached_property
    def _sequences(self) -> list[_ApStrings]:
        """Each shop's first scans."""
        strings, limit = _ApStrings.of(self.scans), self.sequences_per_shop
        return [strings.take(np.arange(*ends)[:limit]) for ends in pairwise(self.shop_offsets)]


class _ApStrings(NamedTuple):
    """Each scan as text with a character for each AP, which rapidfuzz compares fastest."""

    by_strength: NDArray[np.object_]
    by_number: NDArray[np.object_]
    lengths: Integers

    @classmethod
    def of(cls, readings: Readings) -> _ApStrings:
        code_points = (readings.ap - NO_AP).astype(np.uint32)  # NumPy strips the padding's zeros
        by_strength, by_number = (
            np.ascontiguousarray(codes).view(f"U{codes.shape[1]}")[:, 0].astype(np.object_)
            for codes in (code_points, np.sort(code_points)[:, ::-1])
        )
        return cls(by_strength, by_number, readings.is_heard.sum(axis=1))

    def take(self, rows: Integers) -> _ApStrings:
        return _ApStrings(self.by_strength[rows], self.by_number[rows], self.lengths[rows])

    def mean_distances(self, others: _ApStrings) -> Floats:
        """Scans x 2: the Jaccard and normalised edit distance, each averaged over `others`."""
        edits = cdist(self.by_strength, others.by_strength, scorer=Levenshtein.distance)
        # The longest common subsequence of two sorted sets is their intersection.
        shared = cdist(self.by_number, others.by_number, scorer=LCSseq.similarity)
        lengths = self.lengths[:, None] + others.lengths
        return np.mean([1 - shared / (lengths - shared), edits / lengths], axis=2).T


def scan_votes(nearest: Floats) -> Floats:
    """Rows x shops: shares of the nearest scans' votes, which weigh more the nearer they are."""
    flat = nearest.reshape(len(nearest), -1)
    cut = np.partition(flat, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS, None, None]
    relative = ratio(nearest, flat.max(axis=1)[:, None, None])
    votes = np.square(np.square(np.square(relative + 1e-3)))
    # The second term orders the shops that have no vote.
    totals = np.einsum("rsk->rs", votes * (nearest >= cut)) + 0.05 * votes[:, :, 0]
    return totals / totals.sum(axis=1, keepdims=True)


def _powed(readings: Readings) -> Floats:
    return _powed_dbm(readings.rssi_dbm) * readings.is_heard


def _powed_dbm(rssi_dbm: Floats) -> Floats:
    """Strengths from 0 to 1 that stress the strong readings."""
    return np.maximum(1 - rssi_dbm / _FLOOR_DBM, 0.01) ** np.e


def _gain_free(readings: Readings) -> Floats:
    """Shares of the scan's total, which stay the same when a phone hears everything louder."""
    strengths = np.float32(1.07) ** readings.rssi_dbm * readings.is_heard
    return ratio(strengths, strengths.sum(axis=1, keepdims=True))


_SCALES = {"powed": _powed, "gain_free": _gain_free}


@numba.njit(cache=CACHE, error_model="numpy")
def _keep_nearest(
    ap: NDArray[np.int32],
    strengths: Floats,
    index_offsets: Integers,
    index_scans: Integers,
    index_strengths: Floats,
    totals: Floats,
    shop_offsets: Integers,
    overlaps: Floats,
    nearest: Floats,
) -> None:
    """Offsets and scans are unsigned, which spares every index a test for a minus."""
    for row in range(len(ap)):
        total = np.float32(0)
        for rank in range(ap.shape[1]):
            if ap[row, rank] == NO_AP:
                break
            strength = strengths[row, rank]
            total += strength
            for entry in range(index_offsets[ap[row, rank]], index_offsets[ap[row, rank] + 1]):
                overlaps[index_scans[entry]] += min(strength, index_strengths[entry])
        for shop in range(nearest.shape[1] if total else 0):
            threshold = np.float32(0)
            for scan in range(shop_offsets[shop], shop_offsets[shop + 1]):
                twice, both = overlaps[scan] + overlaps[scan], total + totals[scan]
                overlaps[scan] = 0
                if twice > threshold * both:
                    similarity = twice / both
                    for place in range(NEIGHBOURS):
                        held = nearest[row, shop, place]
                        nearest[row, shop, place] = threshold = max(held, similarity)
                        similarity = min(held, similarity)
