"""The paper's five rules that tell a mall's fixed access points from hotspots."""

import numpy as np
from scipy import sparse
from sklearn.feature_selection import chi2

from ..arrays import Flags, Floats, Integers, offsets_of
from .observations import Observations
from .scans import Scans
from .settings import StableApSettings

_MAX_TABLE_CELLS = 10_000_000


def find_stable_aps(payments: Observations, shop: Integers, settings: StableApSettings) -> Flags:
    """For each of `payments.scans.names`, whether it passes every rule."""
    scans = payments.scans
    ap_count, rows = len(scans.names), scans.rows
    scan_counts = np.bincount(scans.ap, minlength=ap_count)
    is_stable = scan_counts > 0
    if not is_stable.any():
        return is_stable

    scores = chi_square(scans, shop)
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


def chi_square(scans: Scans, shop: Integers) -> Floats:
    """How far each AP's readings are from being spread over the shops as the scans are."""
    has_scan = scans.lengths > 0
    ap_count, labels = len(scans.names), shop[has_scan]
    readings = np.ones(len(scans.ap)), scans.ap, offsets_of(scans.lengths[has_scan])
    is_heard = sparse.csr_array(readings, shape=(len(labels), ap_count)).tocsc()
    # chi2 makes a dense table of shops x APs, and hotspots make the APs many.
    block = 1 + _MAX_TABLE_CELLS // (shop.max() + 1)
    scores = [chi2(is_heard[:, at : at + block], labels)[0] for at in range(0, ap_count, block)]
    # NaN where there is one shop. Rounded, so that APs that are heard alike tie at the cut.
    return np.nan_to_num(np.concatenate(scores)).round(6)


def _count_distinct(groups: Integers, codes: Integers, group_count: int) -> Integers:
    code_count = int(codes.max()) + 1
    pairs = np.sort(groups.astype(np.int64) * code_count + codes)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // code_count, minlength=group_count)
