"""A sample of each shop's past scans, and how near a new scan is to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Groups, Integers, offsets_of, ratio, sample_by_group
from ..compiled import CACHE
from .observations import NO_AP, Readings
from .settings import HistorySettings
from .top_layer import as_matrix

NEIGHBOURS = 5
_FLOOR_DBM = -105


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
    ) -> "Fingerprints":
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

    def sequence_distances(self, readings: Readings, row: Integers, shop: Integers) -> Floats:
        """Pairs x 2: the mean Jaccard and normalised edit distance; 1 where either has no scan."""
        starts = self.shop_offsets[shop]
        ends = np.minimum(self.shop_offsets[shop + 1], starts + self.sequences_per_shop)
        distances = np.ones((len(row), 2))
        positions = np.zeros(self.ap_count, np.int64)
        _mean_distances(readings.ap, row, self.scans.ap, starts, ends, positions, distances)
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
    """Strengths from 0 to 1 that stress the strong readings."""
    return (np.maximum(1 - readings.rssi_dbm / _FLOOR_DBM, 0.01) ** np.e) * readings.is_heard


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
            bar = np.float32(0)
            for scan in range(shop_offsets[shop], shop_offsets[shop + 1]):
                twice, both = overlaps[scan] + overlaps[scan], total + totals[scan]
                overlaps[scan] = 0
                if twice > bar * both:
                    similarity = twice / both
                    for place in range(NEIGHBOURS):
                        held = nearest[row, shop, place]
                        nearest[row, shop, place] = bar = max(held, similarity)
                        similarity = min(held, similarity)


@numba.njit(cache=CACHE)
def _mean_distances(
    ap: NDArray[np.int32],
    rows: Integers,
    past_ap: NDArray[np.int32],
    starts: Integers,
    ends: Integers,
    positions: NDArray[np.int64],
    distances: Floats,
) -> None:
    """Myers' bit-parallel edit distance: a word holds the steps down one column of the table."""
    for pair in range(len(rows)):
        row, length = rows[pair], 0
        while length < ap.shape[1] and ap[row, length] != NO_AP:
            positions[ap[row, length]] = 1 << length
            length += 1
        jaccard_sum = edit_sum = 0.0
        for scan in range(starts[pair], ends[pair] if length else 0):
            rises, falls, edits, shared, past_length = -1, 0, length, 0, 0
            while past_length < past_ap.shape[1] and past_ap[scan, past_length] != NO_AP:
                match = positions[past_ap[scan, past_length]]
                shared += match != 0
                is_flat = (((match & rises) + rises) ^ rises) | match | falls
                rises_across, falls_across = falls | ~(is_flat | rises), rises & is_flat
                edits += (rises_across >> (length - 1) & 1) - (falls_across >> (length - 1) & 1)
                rises_across = rises_across << 1 | 1
                rises, falls = falls_across << 1 | ~(is_flat | rises_across), rises_across & is_flat
                past_length += 1
            jaccard_sum += 1 - shared / (length + past_length - shared)
            edit_sum += edits / (length + past_length)
        if length and ends[pair] > starts[pair]:
            distances[pair, 0] = jaccard_sum / (ends[pair] - starts[pair])
            distances[pair, 1] = edit_sum / (ends[pair] - starts[pair])
        for rank in range(length):
            positions[ap[row, rank]] = 0
