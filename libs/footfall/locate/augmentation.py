"""Data augmentation that makes held-out payments as hard as real queries."""

from dataclasses import replace

import numpy as np

from ..arrays import Flags
from .gps import is_on_earth
from .observations import Observations
from .scans import WEAKEST_DBM

_PHONE_GAIN_DB, _FADING_DB, _LOST_AP_SHARE = 5.0, 5.0, 0.2
_HIDDEN_WIFI_SHARE, _HIDDEN_FIX_SHARE = 0.1, 0.03


def as_on_another_visit(
    payments: Observations, is_changed: Flags, random: np.random.Generator
) -> Observations:
    """Give some rows another phone's gain, fresh fading and a few lost APs.

    A scan taken seconds after one in its history is too easy, and would make the bottom layer
    overfit to near-perfect matches.
    """
    if not is_changed.any():
        return payments
    scans, row = payments.scans, payments.scans.rows
    change_db = random.normal(0, _PHONE_GAIN_DB, len(payments))[row]
    change_db += random.normal(0, _FADING_DB, len(row))
    rssi_dbm = np.clip(scans.rssi_dbm + np.rint(change_db) * is_changed[row], WEAKEST_DBM, 0)
    is_lost = is_changed[row] & (random.random(len(row)) < _LOST_AP_SHARE)
    scans = replace(scans, rssi_dbm=rssi_dbm.astype(np.float32))
    return replace(payments, scans=scans.keep(~is_lost).strongest_first())


def with_a_signal_hidden(payments: Observations, random: np.random.Generator) -> Observations:
    """Hide the scan or the fix of a few rows that have both, to train on either alone."""
    has_both = (payments.scans.lengths > 0) & is_on_earth(payments.longitude, payments.latitude)
    draw = random.random(len(payments))
    hides_wifi = has_both & (draw < _HIDDEN_WIFI_SHARE)
    hides_fix = has_both & (draw > 1 - _HIDDEN_FIX_SHARE)
    return replace(
        payments,
        scans=payments.scans.keep(~hides_wifi[payments.scans.rows]),
        longitude=np.where(hides_fix, np.nan, payments.longitude),
    )
