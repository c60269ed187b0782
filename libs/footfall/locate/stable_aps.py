"""The paper's five rules that tell a mall's fixed access points from hotspots."""

import numpy as np

from ..arrays import Flags, Floats, Integers
from .observations import Observations
from .settings import StableApSettings


def find_stable_aps(payments: Observations, shop: Integers, settings: StableApSettings) -> Flags:
    """For each of `payments.scans.names`, whether it passes every rule."""
    scans = payments.scans
    ap_count, rows = len(scans.names), scans.rows
    scan_counts = np.bincount(scans.ap, minlength=ap_count)
    is_stable = scan_counts > 0
    if not is_stable.any():
        return is_stable

    scores = chi_square(scans.ap, shop[rows], shop[scans.lengths > 0], ap_count)
    kept_count = max(round(settings.chi_square_share * is_stable.sum()), 1)
    cut = np.sort(scores[is_stable])[-kept_count]
    peak_dbm = np.full(ap_count, -np.inf, np.float32)
    np.maximum.at(peak_dbm, scans.ap, scans.rssi_dbm)
    is_stable &= (scores >= cut) & (peak_dbm >= settings.min_peak_dbm)

    has_scan = scans.lengths > 0
    for minimum, values in [
        (settings.min_scans, np.arange(len(payments))),
        (settings.min_days, payments.day),
        (settings.min_users, payments.user),
    ]:
        codes = np.unique(values, return_inverse=True)[1]
        if settings.adapts_to_short_history:
            # A shop's own AP can't be heard more often than the shop was visited.
            reached = _count_distinct(shop[has_scan], codes[has_scan], 0)
            minimum = min(minimum, int(np.quantile(reached[reached > 0], 0.25, method="lower")))
        is_stable &= _count_distinct(scans.ap, codes[rows], ap_count) >= minimum
    return is_stable


def chi_square(ap: Integers, shop: Integers, scans_shops: Integers, ap_count: int) -> Floats:
    """How far each AP's readings are from being spread over the shops as the scans are."""
    shop_share = np.bincount(scans_shops) / len(scans_shops)
    pairs, observed = np.unique(ap.astype(np.int64) * len(shop_share) + shop, return_counts=True)
    pair_ap, pair_shop = np.divmod(pairs, len(shop_share))
    totals = np.bincount(ap, minlength=ap_count)
    # The sum of (O - E)^2 / E equals the sum of O^2 / E less the total, which skips the zeros.
    expected = totals[pair_ap] * shop_share[pair_shop]
    return np.round(np.bincount(pair_ap, observed**2 / expected, ap_count) - totals, 6)


def _count_distinct(groups: Integers, codes: Integers, group_count: int) -> Integers:
    code_count = int(codes.max()) + 1
    pairs = np.sort(groups.astype(np.int64) * code_count + codes)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // code_count, minlength=group_count)
