import numpy as np
import pytest

from footfall.locate.augmentation import as_on_another_visit, with_a_signal_hidden
from footfall.locate.observations import Observations
from support.payments import CLOCK, KEY, payments_of, wifi

SCAN, FIX = {"wifi_infos": wifi(*"abcde")}, {"longitude": 117.0, "latitude": 36.0}


def observed(rows):
    return Observations.of(payments_of(rows), CLOCK, KEY)


def test_only_the_chosen_rows_are_heard_anew():
    is_changed = np.arange(400) % 2 == 0
    changed = as_on_another_visit(observed([SCAN] * 400), is_changed, np.random.default_rng(0))
    same, anew = (changed.scans.take(np.flatnonzero(rows)) for rows in (~is_changed, is_changed))
    assert same.rssi_dbm.tolist() == [-40, -45, -50, -55, -60] * 200
    assert anew.lengths.mean() == pytest.approx(4, abs=0.2)
    assert (anew.rssi_dbm + 40 + 5 * anew.ap).std() == pytest.approx(np.hypot(5, 5), abs=0.6)
    assert (np.diff(anew.rssi_dbm)[np.diff(anew.rows) == 0] <= 0).all()


def test_no_row_loses_its_last_signal():
    hidden = with_a_signal_hidden(
        observed([SCAN | FIX, SCAN, FIX] * 1000), np.random.default_rng(0)
    )
    has_scan, has_fix = hidden.scans.lengths > 0, ~np.isnan(hidden.longitude)
    assert (has_scan | has_fix).all()
    assert (has_scan[::3].mean(), has_fix[::3].mean()) == pytest.approx((0.9, 0.97), abs=0.02)
