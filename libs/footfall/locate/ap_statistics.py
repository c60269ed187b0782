"""How often, at which rank and how strongly each shop has heard each AP, and features of that."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Groups, Integers, find, ratio
from .observations import NO_AP, Readings

_RANK_WEIGHTS = np.arange(10, 0, -1, dtype=np.float32)
RULE_SHOPS = 3
NO_SHOP = -1


@dataclass(frozen=True)
class ApStatistics:
    """Each array has an extra last entry, which stands for what was never heard."""

    keys: Integers
    """`ap * shop_count + shop` for each pair that was heard, sorted. No extra entry."""
    heard: Floats
    at_rank: Floats
    """Pairs x 5: scans with the AP first, second, third, in the top five and in the top ten."""
    connected: Floats
    mean_dbm: Floats
    min_dbm: Floats
    max_dbm: Floats
    weighted_tf_idf: Floats

    ap_heard: Floats
    ap_first: Floats
    ap_connected: Floats
    most_heard_in: Integers
    """APs x 3 shops, or NO_SHOP."""
    strongest_in: Integers
    most_connected_in: Integers

    shop_scans: Floats
    shop_self_overlap: Floats
    """The APs that two of the shop's scans are expected to share."""

    @classmethod
    def of(cls, readings: Readings, shop: Integers, ap_count: int, shop_count: int) -> ApStatistics:
        row, rank = np.nonzero(readings.is_heard)
        ap, dbm = readings.ap[row, rank].astype(np.int64), readings.rssi_dbm[row, rank]
        keys, slot = np.unique(ap * shop_count + shop[row], return_inverse=True)
        pair_ap, pair_shop = np.divmod(keys, shop_count)

        def total(values: np.ndarray | None, by: Integers = slot, size: int = len(keys)) -> Floats:
            return np.bincount(by, values, size + 1).astype(np.float32)

        def leaders(scores: Floats, count: int) -> Integers:
            ranks = Groups(pair_ap, ap_count).ranks(scores[:-1])
            chosen = (ranks <= count) & (scores[:-1] != 0)
            shops = np.full((ap_count + 1, count), NO_SHOP, np.int32)
            shops[pair_ap[chosen], ranks[chosen] - 1] = pair_shop[chosen]
            return shops

        heard, is_connected = total(None), ap == readings.connected_ap[row]
        connected = total(is_connected)
        min_dbm = np.zeros(len(keys) + 1, np.float32)
        max_dbm = np.full(len(keys) + 1, -128, np.float32)
        np.minimum.at(min_dbm, slot, dbm)
        np.maximum.at(max_dbm, slot, dbm)

        def share_of_shop(counts: Floats) -> Floats:
            return ratio(counts[:-1], total(counts[:-1], pair_shop, shop_count)[pair_shop])

        rarity = np.log2(shop_count / (np.bincount(pair_ap)[pair_ap] + 1))
        tf_idf = share_of_shop(connected) * share_of_shop(heard) * rarity
        shop_scans = total(None, shop[readings.has_wifi], shop_count)
        rates = heard[:-1] / shop_scans[pair_shop]
        rank_tests = [rank == 0, rank == 1, rank == 2, rank < 5, rank < 10]
        return cls(
            keys=keys,
            heard=heard,
            at_rank=np.column_stack([total(test) for test in rank_tests]),
            connected=connected,
            mean_dbm=ratio(total(dbm), heard),
            min_dbm=min_dbm,
            max_dbm=max_dbm,
            weighted_tf_idf=np.append(tf_idf, 0).astype(np.float32),
            ap_heard=total(None, ap, ap_count),
            ap_first=total(rank == 0, ap, ap_count),
            ap_connected=total(is_connected, ap, ap_count),
            most_heard_in=leaders(heard, RULE_SHOPS),
            strongest_in=leaders(max_dbm + 128, RULE_SHOPS),
            most_connected_in=leaders(connected, 1),
            shop_scans=shop_scans,
            shop_self_overlap=total(rates**2, pair_shop, shop_count),
        )

    def features(self, readings: Readings, groups: Groups, shop: Integers) -> dict[str, Floats]:
        scan = readings.take(groups.row)
        slots = self._slots(scan.ap, shop[:, None])
        connected_slots = self._slots(scan.connected_ap, shop)
        return {
            **self._rank_features(scan, slots, groups),
            **self._count_features(scan, slots, connected_slots, shop, groups),
            **self._strength_features(scan, slots, groups),
            "popularity/weighted_tf_idf": self.weighted_tf_idf[slots].sum(axis=1),
        }

    def _slots(self, ap: Integers, shop: Integers) -> Integers:
        # NO_AP makes a negative key, which is never found.
        return find(self.keys, ap.astype(np.int64) * (len(self.shop_scans) - 1) + shop)

    def _rank_features(self, scan: Readings, slots: Integers, groups: Groups) -> dict[str, Floats]:
        """The paper's Table 1, its shares within the candidates, and its rank weights."""
        slots = slots[:, :10]
        counts = self.at_rank[slots]
        in_top_three = counts[..., 0] + counts[..., 1] + counts[..., 2]
        single, summed = {}, {}
        for top, column in [(5, 3), (10, 4)]:
            in_top = counts[:, :3, column]
            at_rank = ratio(counts[:, :3, :3], in_top[..., None])
            leading = ratio(in_top_three[:, :3], in_top)
            for k in range(3):
                single[f"ap{k + 1}_at_rank{k + 1}_of_top{top}"] = at_rank[:, k, k]
                single[f"ap{k + 1}_in_top3_of_top{top}"] = leading[:, k]
                summed[f"aps_at_rank{k + 1}_of_top{top}"] = at_rank[:, :, k].sum(axis=1)
            summed[f"aps_in_top3_of_top{top}"] = leading.sum(axis=1)
        weights = _RANK_WEIGHTS[: slots.shape[1]]
        weighted = {
            "in_top3": (ratio(in_top_three, counts[..., 4]) * weights).sum(axis=1),
            "heard_share": (ratio(self.heard[slots], self.ap_heard[scan.ap[:, :10]]) * weights).sum(
                axis=1
            ),
        }
        return {
            **{f"ap_rank/{name}": values for name, values in (single | summed).items()},
            **{f"rank_weight/{name}": values for name, values in weighted.items()},
            **{f"candidate_share/{n}": groups.share(v) for n, v in (summed | weighted).items()},
        }

    def _count_features(
        self,
        scan: Readings,
        slots: Integers,
        connected_slots: Integers,
        shop: Integers,
        groups: Groups,
    ) -> dict[str, Floats]:
        heard, is_heard = self.heard[slots], scan.is_heard
        scan_length = is_heard.sum(axis=1, dtype=np.float32)
        shop_scans = self.shop_scans[shop]
        rates = ratio(heard, shop_scans[:, None])
        weights = np.float32(1.035) ** scan.rssi_dbm * is_heard
        weights = ratio(weights, weights.sum(axis=1, keepdims=True))
        first, strongest = self.at_rank[slots[:, 0], 0], scan.ap[:, 0]
        connected, connected_ap = self.connected[connected_slots], scan.connected_ap
        return {
            "ap_count/log_rate": groups.gap((np.log(rates + 0.02) * weights).sum(axis=1)),
            "ap_count/never_heard": ((heard == 0) * weights).sum(axis=1),
            "ap_count/expected_overlap": ratio(rates.sum(axis=1), self.shop_self_overlap[shop]),
            "ap_count/strongest_rate": ratio(first, shop_scans),
            "ap_count/strongest_share": np.log((first + 0.05) / (self.ap_first[strongest] + 1)),
            "ap_count/connected_share": np.where(
                connected_ap == NO_AP,
                0,
                np.log((connected + 0.05) / (self.ap_connected[connected_ap] + 1)),
            ),
            "ap_count/is_connected": connected_ap != NO_AP,
            "ap_count/scan_length": scan_length,
        }

    def _strength_features(
        self, scan: Readings, slots: Integers, groups: Groups
    ) -> dict[str, Floats]:
        is_shared = slots >= 0
        shared = is_shared.sum(axis=1, dtype=np.float32)
        excess_db = (scan.rssi_dbm - self.mean_dbm[slots]) * is_shared
        gain_db = ratio(excess_db.sum(axis=1), shared)
        spread_db = (np.abs(excess_db - gain_db[:, None]) * is_shared).sum(axis=1)
        above_db = np.maximum(scan.rssi_dbm - self.max_dbm[slots], 0) * is_shared
        below_db = np.maximum(self.min_dbm[slots] - scan.rssi_dbm, 0) * is_shared
        return {
            "strength/gain_db": np.abs(gain_db),
            # Two readings of a poor 10 dB stand in for the evidence that few shared APs lack.
            "strength/spread_db": -groups.gap(-(spread_db + 20) / (shared + 2)),
            "strength/above_max_db": ratio(above_db.sum(axis=1), shared),
            "strength/below_min_db": ratio(below_db.sum(axis=1), shared),
            "strength/strongest_excess_db": excess_db[:, 0],
            "strength/strongest_dbm": scan.rssi_dbm[:, 0],
        }
